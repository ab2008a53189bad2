// NCCL announces each of its calls as an NVTX range, with the size and communicator attached. That
// works however it is linked.
#pragma once

#include "probes/cuda/nvidia/nvtx_abi.h"
#include "probes/cuda/probe.h"

namespace lagline::cuda {

void begin_nccl_call(std::string_view function, const nvidia::NvtxAttributes& attributes,
                     recorder::Caller caller);
void end_nccl_call();

/// What stands for a communicator's hash in the records.
constexpr uint32_t context_of_hash(uint64_t hash) { return hash ^ hash >> 32; }

}  // namespace lagline::cuda
