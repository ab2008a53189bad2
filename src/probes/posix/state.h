// What the probe knows of the process and of each thread. Nothing here takes a lock, since a signal
// handler may do I/O at any moment.
#pragma once

#include "probes/posix/functions.h"
#include "recorder/thread.h"

namespace lagline::posix {

using format::Time;
using recorder::Caller;

/// What a descriptor is: one of the first two, or a file's id, with or without kOpenedByMpi.
using Entry = uint16_t;
inline constexpr Entry kUnknown = 0;
/// No file, or not the program's.
inline constexpr Entry kForeign = 1;
inline constexpr Entry kByName = 2;
inline constexpr Entry kOtherFiles = 3;
inline constexpr Entry kOpenedByMpi = 0x8000;

inline constexpr uint32_t kMaxDescriptors = 1 << 20;

struct LiveAmount {
  std::atomic<uint64_t> count;
  std::atomic<Time> time;
  std::atomic<uint64_t> bytes;
};

struct FileSums {
  /// The first thread with a step on the file adds to `own`, with no locked instruction.
  std::atomic<const recorder::Thread*> owner;
  /// The `object` of its steps.
  std::atomic<uint32_t> family;
  std::atomic<format::FileScope> scope;
  std::atomic<bool> mpi_io;
  LiveAmount own[format::kIoKinds];
  LiveAmount shared[format::kIoKinds];
};

struct StdioSums {
  std::atomic<uint64_t> count;
  std::atomic<uint64_t> bytes;
};

/// Each slot holds the upper bits of a hash, and a value in the lower 16.
template <int kBits>
struct HashSlots {
  static constexpr size_t kSize = size_t{1} << kBits;
  static constexpr uint64_t kValueMask = 0xFFFF;

  std::atomic<uint64_t> slots[kSize];

  static uint64_t pack(uint64_t hash, uint16_t value) { return (hash & ~kValueMask) | value; }
  static bool holds(uint64_t slot, uint64_t hash) { return (slot ^ hash) <= kValueMask; }
  static size_t home(uint64_t hash) { return hash >> (64 - kBits); }
};

/// Starts as zeroes, and so again in the child of a fork.
struct State {
  /// False in the child of a fork, until that is recorded too.
  std::atomic<bool> started;
  std::atomic<bool> paused;
  Time sample_period;
  Time quick_call;
  Time longest_uncut_gap;
  /// Grows whenever the working directory may have changed.
  std::atomic<uint32_t> folder_generation;
  std::atomic<uint32_t> highest_descriptor;
  std::atomic<uint32_t> file_count;
  std::atomic<uint32_t> family_count;
  std::atomic<Time> last_sample;
  std::atomic<Entry> descriptors[kMaxDescriptors];
  /// Files by their full path, and by the path that the program last opened them by.
  HashSlots<14> file_index;
  HashSlots<10> opened_paths;
  HashSlots<9> families;
  FileSums files[format::kMaxFiles];
  /// By thread. The last row is shared by the threads that the recorder has not met.
  StdioSums stdio[format::kMaxThreads + 1][kFunctions - kFirstStdio];

  /// The helper thread's: the counts at the last write, and the file whose turn is next.
  uint64_t written_file_calls[format::kMaxFiles];
  uint64_t written_stdio[kFunctions - kFirstStdio];
  uint32_t next_to_write;
};

/// Null unless this process, or one that it was forked from, has begun to record its I/O.
[[gnu::visibility("hidden")]] extern std::atomic<State*> the_state;
inline State* state() { return the_state.load(std::memory_order_acquire); }

struct Local {
  /// The stdio function that the thread is in, if `stdio_caller.sp` is not 0.
  Caller stdio_caller;
  Id stdio_function;
  /// The process that called vfork on this thread, until it is known to run again.
  int32_t vfork_parent;
  uintptr_t signal_stack;
  size_t signal_stack_bytes;
  /// The last I/O call that ended a gap. 0 before the first, as a thread's last site then is.
  uint32_t last_cutting_site;
  /// Time in I/O since the last FileSample.
  Time unsampled;
};

extern __thread Local local __attribute__((tls_model("initial-exec")));

/// The child of a vfork has the parent's memory, but descriptors of its own.
bool is_vfork_child();
inline bool in_vfork_child() {
  return __builtin_expect(local.vfork_parent != 0, false) && is_vfork_child();
}

/// Also true on a signal stack, which may be too small to find a call path on, and on the
/// recorder's threads, whose descriptors are not the program's.
inline bool must_pass(Caller caller) {
  return caller.sp - local.signal_stack <= local.signal_stack_bytes || in_vfork_child() ||
         recorder::current_thread->gate == recorder::kIgnored;
}

}  // namespace lagline::posix
