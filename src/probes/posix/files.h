// The table of files, and their sums.
#pragma once

#include "probes/posix/state.h"

namespace lagline::posix {

/// Longer paths are cut. Buffers of this size lie on the program's stack.
inline constexpr size_t kMostPathBytes = 1024;

/// Defines the files that every process has.
void start_files(State& known);

/// The id of the file at this full path, or of a group of files once the table is full.
/// Overwrites the path.
Entry file_at(std::span<char> path, uint64_t size_bytes);

inline FileSums& sums_of(Entry entry) { return state()->files[entry & ~kOpenedByMpi]; }

void add_to_file(Entry entry, IoKind kind, uint64_t bytes, Time time);

/// The same within a step, where the closed gate keeps signal handlers away from the thread's sums.
[[gnu::always_inline]] inline void add_step_to_file(const recorder::Thread* thread, FileSums& sums,
                                                    Entry entry, IoKind kind, uint64_t bytes,
                                                    Time time) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const void* owner = sums.owner.load(kRelaxed);
  if (owner != thread) [[unlikely]] {
    if (owner != nullptr || !sums.owner.compare_exchange_strong(owner, thread)) {
      return add_to_file(entry, kind, bytes, time);
    }
  }
  LiveAmount& amount = sums.own[static_cast<size_t>(kind)];
  amount.bytes.store(amount.bytes.load(kRelaxed) + bytes, kRelaxed);
  amount.time.store(amount.time.load(kRelaxed) + time, kRelaxed);
  amount.count.store(amount.count.load(kRelaxed) + 1, std::memory_order_release);
}

}  // namespace lagline::posix
