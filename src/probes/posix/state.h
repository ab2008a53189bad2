// What the probe knows of the process and of each thread. Nothing here takes a lock, since a signal
// handler may do I/O at any moment.
#pragma once

#include "probes/posix/functions.h"
#include "recorder/hands_off.h"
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

using format::LiveAmount;
using FileSums = format::LiveFile;
static_assert(kFunctions - kFirstStdio <= format::LiveStdio::kMostFunctions);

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
  /// False until the process counts its calls.
  std::atomic<bool> started;
  std::atomic<bool> paused;
  /// Where the sums are, once `started`.
  format::Live* live;
  FileSums* files;
  Time sample_period;
  Time quick_call;
  Time longest_uncut_gap;
  /// Grows whenever the working directory may have changed.
  std::atomic<uint32_t> folder_generation;
  std::atomic<uint32_t> highest_descriptor;
  std::atomic<uint32_t> family_count;
  std::atomic<Time> last_sample;
  std::atomic<Entry> descriptors[kMaxDescriptors];
  /// Files by their full path, and by the path that the program last opened them by.
  HashSlots<14> file_index;
  HashSlots<10> opened_paths;
  HashSlots<9> families;
};

/// Null unless this process records its I/O, or may come to.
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
  uint32_t samples;
};

extern __thread Local local __attribute__((tls_model("initial-exec")));

/// The child of a vfork has the parent's memory, but descriptors of its own.
bool is_vfork_child();
inline bool in_vfork_child() {
  return __builtin_expect(local.vfork_parent != 0, false) && is_vfork_child();
}

/// Also true on a signal stack, which may be too small to find a call path on.
inline bool must_pass(Caller caller) {
  return caller.sp - local.signal_stack <= local.signal_stack_bytes || recorder::is_hands_off() ||
         in_vfork_child() || recorder::current_thread->gate == recorder::kIgnored;
}

}  // namespace lagline::posix
