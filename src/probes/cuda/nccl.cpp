#include "probes/cuda/nccl.h"

#include "probes/cuda/counters.h"
#include "probes/cuda/nccl_launches.h"

namespace lagline::cuda {
namespace {

using format::TransferKind;

struct NcclCall {
  uint32_t depth;
  /// Of ncclGroupStart.
  uint32_t open_groups;
  const recorder::Name* name;
  recorder::Thread* step;
  recorder::Work work;
};

struct NcclOperation {
  std::string_view name;
  TransferKind transfer = TransferKind::collective;
  /// What follows the size in its payload.
  enum : uint8_t { nothing, reduction, rank } after_size = nothing;
};

constexpr NcclOperation kNcclOperations[] = {
    {"ncclAllReduce", TransferKind::collective, NcclOperation::reduction},
    {"ncclReduceScatter", TransferKind::collective, NcclOperation::reduction},
    {"ncclAllGather"},
    {"ncclAlltoAll"},
    {"ncclReduce", TransferKind::collective, NcclOperation::rank},
    {"ncclBroadcast", TransferKind::collective, NcclOperation::rank},
    {"ncclGather", TransferKind::collective, NcclOperation::rank},
    {"ncclScatter", TransferKind::collective, NcclOperation::rank},
    {"ncclSend", TransferKind::send, NcclOperation::rank},
    {"ncclRecv", TransferKind::receive, NcclOperation::rank}};

struct NcclPayload {
  uint64_t communicator = 0;
  uint64_t bytes = 0;
  int32_t rank = format::kNoPeer;
};

constinit thread_local NcclCall nccl_call = {};
std::atomic<bool> nccl_announced;

/// From NCCL 2.25.1 a payload starts with the communicator's hash, which is the same on all its
/// ranks, and then the size. Before, it started with the size. Its length tells which.
NcclPayload read_nccl_payload(const NcclOperation& operation, const nvidia::NvtxAttributes& range) {
  NcclPayload read;
  if (range.payload_type != nvidia::kExtendedPayload || range.payload_count < 1) return read;
  const nvidia::NvtxPayload& payload = range.payloads[0];
  if (payload.data == nullptr) return read;
  const bool has_hash = payload.bytes >= (operation.after_size == NcclOperation::nothing ? 16 : 24);
  const size_t skipped = has_hash ? 0 : sizeof read.communicator;
  std::memcpy(reinterpret_cast<char*>(&read) + skipped, payload.data,
              std::min(payload.bytes, sizeof read - skipped));
  if (operation.after_size != NcclOperation::rank) read.rank = format::kNoPeer;
  return read;
}

}  // namespace

void begin_nccl_call(std::string_view function, const nvidia::NvtxAttributes& attributes,
                     recorder::Caller caller) {
  NcclCall& call = nccl_call;
  if (call.depth++ > 0) return;
  const KeepErrno kept;
  if (!nccl_announced.exchange(true)) recorder::set_source("nccl", true);
  // An operation is only queued here. It waits for the other ranks in its kernel.
  const Role role = function.starts_with("ncclComm") ? Role::setup : Role::local;
  call.name = &recorder::intern(Domain::nccl, role, function);
  call.work = {};
  call.step = recorder::enter_split(*call.name, caller);
  if (function == "ncclGroupStart") ++call.open_groups;
  if (function == "ncclGroupEnd" && call.open_groups > 0) --call.open_groups;
  if (function == "ncclPutSignal") {
    // It launches nothing that is told from other work, and no call on the other side matches it.
    const NcclPayload put = read_nccl_payload({.after_size = NcclOperation::rank}, attributes);
    call.work = {.bytes = put.bytes, .object = context_of_hash(put.communicator)};
  }
  const NcclOperation* operation =
      std::ranges::find(kNcclOperations, function, &NcclOperation::name);
  if (counters_wanted && (operation != std::end(kNcclOperations) || function.ends_with("Signal")))
    counters_before_exchange();
  if (operation == std::end(kNcclOperations)) return;
  const NcclPayload payload = read_nccl_payload(*operation, attributes);
  call.work = {.bytes = payload.bytes, .object = context_of_hash(payload.communicator)};
  if (call.step == nullptr && !recorder::inside_call()) return;
  queue_exchange({call.name, recorder::communicator_id(Domain::nccl, call.work.object),
                  operation->transfer, payload.rank, payload.bytes});
}

void end_nccl_call() {
  NcclCall& call = nccl_call;
  if (call.depth == 0 || --call.depth > 0) return;
  if (call.open_groups == 0) close_exchanges();
  if (call.step != nullptr) {
    recorder::leave(call.step, call.work);
  } else if (recorder::inside_call()) {
    recorder::add_counted(*call.name, call.work.bytes);
  }
}

}  // namespace lagline::cuda
