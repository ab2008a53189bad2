// Makes exchanges of what Gloo's functions are seen to do. It reads none of Gloo's objects, whose
// layout changes between versions: they are known only by their addresses.
#pragma once

#include "recorder/calls.h"
#include "recorder/exchanges.h"

namespace lagline::gloo {

using recorder::Caller;

/// The thread is making a store whose keys have this prefix, as PyTorch does for each group.
void note_store(const char* prefix);
/// It is making a context, which is Gloo's communicator.
void note_context(const void* context, int rank, int size);
/// It makes a buffer for its next operation.
void note_buffer(const void* context, size_t bytes, Caller caller);
/// It hands an operation to one of Gloo's threads, and will wait for that.
void note_submitter();

struct OpenOperation {
  recorder::Thread* step = nullptr;
  recorder::Posted posted;
  recorder::Work work;
  format::Time begin = 0;
  bool is_outermost = false;
};

OpenOperation begin_collective(const recorder::Name& name, Caller caller);
void end_collective(const OpenOperation& operation);

/// A collective's own messages are passed over. The peer is kNoPeer for any.
void post_message(const void* buffer, format::TransferKind kind, int peer, Caller caller);
OpenOperation begin_waiting(const void* buffer, format::TransferKind kind, Caller caller);
void end_waiting(const OpenOperation& operation);

}  // namespace lagline::gloo
