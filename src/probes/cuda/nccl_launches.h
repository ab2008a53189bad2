// Ties NCCL's operations to what carries them out: a kernel, copies, or either within a graph.
#pragma once

#include "probes/cuda/probe.h"
#include "recorder/exchanges.h"

namespace lagline::cuda {

/// What one CUDA call carries out: one exchange for each of its NCCL kernels, in their order.
struct ExchangeTicket {
  uint32_t first = 0;
  uint16_t count = 0;
  bool is_copy = false;
};

/// Its `index`th kernel's.
recorder::Posted posted_of(ExchangeTicket ticket, uint32_t index);

bool is_nccl_kernel(std::string_view symbol);

/// Without this, operations are counted and tied to nothing.
bool reserve_nccl_launches();

/// The thread has given NCCL an operation. It is counted once it is sure to run.
void queue_exchange(const recorder::Exchange& exchange);
/// The thread has left NCCL, and has no group open.
void close_exchanges();

// The thread is about to give the GPU this work. Most tickets are empty.
ExchangeTicket exchanges_of_launch(const char* symbol, bool is_captured);
ExchangeTicket exchanges_of_copy();
ExchangeTicket exchanges_of_graph(const void* graph);

/// For a kernel of NCCL's that has none. It is counted by its name, unless a call has been.
ExchangeTicket exchange_of_kernel(const char* symbol, bool is_in_unknown_graph);

/// What was captured since the last one is this graph. Null if the capture has failed.
void end_captured_graph(const void* graph);
void copy_graph(const void* from, const void* to);

}  // namespace lagline::cuda
