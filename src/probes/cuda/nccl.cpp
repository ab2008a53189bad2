#include "probes/cuda/nccl.h"

namespace lagline::cuda {
namespace {

struct NcclCall {
  uint32_t depth;
  const recorder::Name* name;
  recorder::Thread* step;
  recorder::Work work;
};

constinit thread_local NcclCall nccl_call = {};
std::atomic<bool> nccl_announced;

/// From NCCL 2.26 a payload starts with the communicator's hash, which is the same on all its
/// ranks, and then the size. Before, it started with the size. Its length tells which.
recorder::Work read_nccl_payload(std::string_view function, const nvidia::NvtxAttributes& range) {
  if (range.payload_type != nvidia::kExtendedPayload || range.payload_count < 1) return {};
  const nvidia::NvtxPayload& payload = range.payloads[0];
  uint64_t words[2] = {};
  if (payload.data == nullptr) return {};
  std::memcpy(words, payload.data, std::min(payload.bytes, sizeof words));
  const bool only_size = function == "ncclAllGather" || function == "ncclAlltoAll";
  if (payload.bytes < (only_size ? 16 : 24)) return {.bytes = words[0]};
  return {.bytes = words[1], .object = static_cast<uint32_t>(words[0] ^ words[0] >> 32)};
}

bool moves_data(std::string_view function) {
  for (const std::string_view operation :
       {"ncclAllReduce", "ncclAllGather", "ncclAlltoAll", "ncclReduce", "ncclReduceScatter",
        "ncclBroadcast", "ncclGather", "ncclScatter", "ncclSend", "ncclRecv"}) {
    if (function == operation) return true;
  }
  return false;
}

}  // namespace

void begin_nccl_call(std::string_view function, const nvidia::NvtxAttributes& attributes,
                     recorder::Caller caller) {
  NcclCall& call = nccl_call;
  if (call.depth++ > 0) return;
  if (!nccl_announced.exchange(true)) recorder::set_source("nccl", true);
  // An operation is only queued here. It waits for the other ranks in its kernel.
  call.name = &recorder::intern(Domain::nccl, Role::local, function);
  call.work = moves_data(function) ? read_nccl_payload(function, attributes) : recorder::Work{};
  call.step = recorder::enter_split(*call.name, caller);
}

void end_nccl_call() {
  NcclCall& call = nccl_call;
  if (call.depth == 0 || --call.depth > 0) return;
  if (call.step != nullptr) {
    recorder::leave(call.step, call.work);
  } else if (recorder::inside_call()) {
    recorder::add_counted(*call.name, call.work.bytes);
  }
}

}  // namespace lagline::cuda
