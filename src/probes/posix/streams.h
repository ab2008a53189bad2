// stdio. glibc makes its system calls where no exported symbol can see them, but always through a
// table of its own, whose entries for read, write and close we replace. So each of those system
// calls is a step with its true bytes, whatever function filled the buffer, and a call that only
// touches the buffer is at most counted.
#pragma once

#include "probes/posix/state.h"

namespace lagline::posix {

/// Returns false, having changed nothing, if the tables are not as expected or cannot be written.
bool follow_stream_buffers();

/// libc empties the streams that are still open only after our last write.
void count_unflushed_streams();

[[gnu::always_inline]] inline void count_stdio(Id id, uint64_t calls, uint64_t bytes) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  State& known = *state();
  if (known.paused.load(kRelaxed) || known.live == nullptr) return;
  const recorder::Thread* thread = recorder::current_thread;
  const size_t index = static_cast<size_t>(id) - kFirstStdio;
  if (thread->live != nullptr) [[likely]] {
    format::LiveStdio& own = thread->live->stdio[index];
    own.count.store(own.count.load(kRelaxed) + calls, kRelaxed);
    own.bytes.store(own.bytes.load(kRelaxed) + bytes, kRelaxed);
  } else {
    known.live->stdio[index].count.fetch_add(calls, kRelaxed);
    known.live->stdio[index].bytes.fetch_add(bytes, kRelaxed);
  }
}

}  // namespace lagline::posix
