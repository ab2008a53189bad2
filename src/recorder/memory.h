// The address space that the recorder adds to the program's.
#pragma once

#include <cstdint>

#include "recorder/recorder.h"

namespace lagline::recorder {

/// reserve(), but the child of a fork finds zeroes, even if no fork handler runs.
void* reserve_wiped_on_fork(size_t bytes);

/// For a type whose first state is all zeroes.
template <class T>
T* reserve_zeroed(size_t count = 1) {
  return static_cast<T*>(reserve(sizeof(T) * count));
}

/// Maps a shared file, which the child of a fork does not get and a core dump leaves out.
void* map_own_file(int file, size_t bytes);

/// Does by hand what an older kernel does not do for the child of a fork.
void wipe_memory_after_fork();

/// The recorder's tables and the probes', for a few threads.
inline constexpr uint64_t kUsualPrivateBytes = 8 << 20;

/// How much address space, and how much private memory, the recorder may take under `ulimit -v`
/// and `ulimit -d`.
uint64_t affordable_address_space();
uint64_t affordable_private_memory();

/// mlockall() for the program's memory alone. Ours would count against its limit, and be filled.
int lock_programs_memory(int flags);
void note_memory_unlocked();

}  // namespace lagline::recorder
