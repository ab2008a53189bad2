// The live mapping: the shared memory in which a process counts, and from which its observer writes
// its file.
//
// It is a sparse file in /dev/shm, so it outlives SIGKILL and exec, and holds only the pages in
// use. Whoever needs more of an area books them to the job and has them allocated before the first
// store, so that no store can raise SIGBUS; nobody reads beyond that either. The program's threads
// only ever add to their own cells. No reader stops a writer: a cell's count is stored last, so a
// reader may see the time of one step whose count comes at its next look, and nothing worse.
//
// The layout is private to one build. It is not part of the stored format.
#pragma once

#include <cstring>

#include "format/block.h"
#include "format/board.h"
#include "format/launcher.h"
#include "format/live_cells.h"
#include "format/live_gpus.h"
#include "format/live_ledger.h"
#include "format/trace.h"

namespace lagline::format {

inline constexpr uint64_t kLiveMagic = 0x344556494C47414C;  // "LAGLIVE4"
inline constexpr uint32_t kTraceRingEntries = 32768;

/// Encoded records on their way to the file. Head and tail count all bytes so far, and always lie
/// between records. An empty queue starts again at its first byte, so a queue that is drained
/// touches few pages, and one that is not can still hold every definition.
struct LiveQueue {
  static constexpr size_t kBytes = 3 << 20;

  Shared<uint64_t> head;
  Shared<uint64_t> tail;
  /// The position of the queue's first byte.
  Shared<uint64_t> origin;
  std::atomic<uint32_t> backed_bytes;
};

/// Whose mapping it is. The process fills it in before anybody else looks.
struct LiveProcess {
  int32_t pid;
  int32_t parent_pid;
  uint64_t start_jiffies;
  Text<80> boot_id;
  Text<72> host;
  Launcher launcher;
  bool is_command;
  /// It is the command or a rank, and no program that those start.
  bool is_launched;
  bool forked;
  /// It links a library that reads the CPU's counters.
  bool may_use_counters;
  /// seccomp_level() as it started, with the filters that it inherited.
  int64_t seccomp_level;

  Text<12> clock;
  ClockReading start;
  int64_t unix_offset_ns;
  /// The same by the kernel's own Unix time, which tells how its clock relates to another's.
  int64_t kernel_unix_offset_ns;
  int64_t age_ns;
  /// Good to about a percent.
  double ticks_per_ns;
  /// A power of two near 0.1 ms.
  Time mark_period;
  char executable[4096];

  Time ticks_for_ns(int64_t ns) const { return static_cast<Time>(ns * ticks_per_ns); }
  /// A polling loop that has booked nothing for so long was left, not merely kept off its core.
  Time poll_patience() const { return ticks_for_ns(250'000'000); }
};

/// What a second observer, or a salvage, must know to go on where the first one stopped.
struct LiveProgress {
  /// How much of each stream did not come from its queue, with what is just being written.
  Shared<uint64_t> own_bytes[2];
  Shared<uint32_t> spot_count;
  Shared<uint32_t> stack_node_count;
  Shared<uint32_t> module_count;
  /// The observer's last look, at which the process is known to have lived. 0 if it never came.
  Shared<Time> alive_ticks;
  Shared<int64_t> alive_monotonic_ns;
  Shared<int64_t> peak_rss_bytes;

  void copy(const LiveProgress& other) {
    std::memcpy(static_cast<void*>(this), &other, sizeof other);
  }
};

struct LiveStdioName {
  char text[22];
  IoKind kind;
  bool rest;
};

/// All of it is allocated from the start.
struct LiveHead {
  Shared<uint64_t> magic;
  uint64_t token;
  uint64_t size_bytes;
  /// The process's file in its run.
  char file[4096];
  char manifest[sizeof(ManifestText)];
  LiveProcess process;
  Wishes wishes;
  /// How many threads can have each kind of ring.
  uint32_t mark_rings;
  uint32_t trace_rings;
  /// The kernel holds `Hold::user` for it. Otherwise only its pid tells whether it lives.
  bool is_held;

  // ---- From the process ----
  /// It gets a file however little it does.
  Shared<bool> kept;
  /// How it is ending, if it had the time to say, and when.
  Shared<Ending> ending;
  Shared<int32_t> ending_code;
  Shared<Time> ending_ticks;
  /// It has counted its last, and waits for `is_finished`.
  Shared<bool> finishing;
  std::atomic<bool> write_wanted;
  /// Grows to wake the observer.
  std::atomic<uint32_t> bell;
  /// Grows whenever code may have been unloaded, which outdates remembered addresses.
  std::atomic<uint32_t> code_generation;
  /// Records and events that found no room, and whether the job's share of memory was the cause.
  std::atomic<uint64_t> dropped;
  Shared<bool> lacked_memory;
  /// Its latest reading of both clocks.
  Shared<Time> own_ticks;
  Shared<int64_t> own_monotonic_ns;
  /// The CPU time that starting took.
  Shared<int64_t> start_cost_ns;
  /// The CPU's flags for denormal numbers that any thread has had, and when one last looked.
  Shared<uint32_t> float_flags;
  Shared<Time> float_flags_ticks;
  /// The look that last found a new one, and the look before.
  Shared<Time> denormals_ticks;
  Shared<Time> before_denormals_ticks;
  LiveGpus gpus;

  // ---- From the observer ----
  Shared<bool> is_watched;
  Shared<bool> is_finished;
  /// Grows whenever it has made room in the queues and rings, or set one of these flags.
  std::atomic<uint32_t> answers;
  /// The CPU's counters are a witness, and instructions define classes.
  Shared<bool> uses_pmu;
  Shared<bool> trace_is_full;
  /// The process is to make no more system calls for us.
  Shared<bool> is_sandboxed;
  /// The file cannot be written, as `problem` says, and the process may as well stop counting.
  Shared<bool> has_problem;
  char problem[900];
  LiveProgress progress;

  // ---- The areas' sizes ----
  /// All that is booked to the job for this mapping.
  std::atomic<int64_t> booked_bytes;
  std::atomic<uint32_t> thread_count;
  std::atomic<uint32_t> thread_bytes;
  /// Cell 0 is not used.
  Shared<uint32_t> cell_count;
  std::atomic<uint32_t> cell_bytes;
  std::atomic<uint32_t> counts_bytes;
  std::atomic<uint32_t> file_count;
  std::atomic<uint32_t> file_bytes;
  std::atomic<uint32_t> ledger_bytes;
  LiveQueue queues[2];

  LiveStdioName stdio_names[LiveStdio::kMostFunctions];
  /// For the threads that have no number.
  LiveStdio stdio[LiveStdio::kMostFunctions];

  void set_own_reading(ClockReading now) {
    own_monotonic_ns.set(now.monotonic_ns);
    own_ticks.set(now.ticks);
  }
  ClockReading own_reading() const { return {own_ticks.get(), own_monotonic_ns.get()}; }
  /// The process's own or its observer's, whichever is later.
  ClockReading last_reading() const {
    return progress.alive_ticks.get() > own_ticks.get()
               ? ClockReading{progress.alive_ticks.get(), progress.alive_monotonic_ns.get()}
               : own_reading();
  }
  /// Whatever the program may have written there, it stays within the table.
  uint32_t cells_in_use() const { return std::min(cell_count.acquire(), kMaxCells); }
};

/// Makes what follows `bytes` start a page. `alignas` would promise that of the mapping's address
/// too, which the kernel aligns only to its own pages.
template <size_t bytes>
using RestOfPage = char[kLargestPageBytes - bytes % kLargestPageBytes];

struct Live : LiveHead {
  alignas(LiveHead) RestOfPage<sizeof(LiveHead)> after_head;
  LiveThread threads[kMaxThreads];
  RestOfPage<sizeof threads> after_threads;
  LiveCell cells[kMaxCells];
  RestOfPage<sizeof cells> after_cells;
  LiveFile files[kMaxFiles];
  RestOfPage<sizeof files> after_files;
  LiveLedger ledger;
  RestOfPage<sizeof ledger> after_ledger;
  uint8_t queue_bytes[2][LiveQueue::kBytes];
  // The rings of marks follow, then with --counters the cells' counts, then the trace rings.

  static constexpr size_t kMarkRingBytes = kLargestPageBytes;
  static constexpr size_t kTraceRingBytes = kTraceRingEntries * sizeof(TraceEntry);
  static constexpr size_t kCountsBytes =
      (kMaxCells * sizeof(LiveCounts) / kLargestPageBytes + 1) * kLargestPageBytes;
  static_assert(Mark::kPerRing * sizeof(Mark) <= kMarkRingBytes);
  static_assert(kTraceRingBytes % kLargestPageBytes == 0);

  static constexpr size_t bytes(uint32_t mark_rings, bool has_counts, uint32_t trace_rings) {
    return sizeof(Live) + mark_rings * kMarkRingBytes + (has_counts ? kCountsBytes : 0) +
           trace_rings * kTraceRingBytes;
  }

  std::span<LiveThread> threads_in_use() {
    return {threads, std::min<uint32_t>(thread_count, kMaxThreads)};
  }
  std::span<const LiveThread> threads_in_use() const {
    return {threads, std::min<uint32_t>(thread_count, kMaxThreads)};
  }
  Mark* marks_of(uint32_t thread) { return part<Mark>(bytes(thread, false, 0)); }
  /// By cell. Null without --counters.
  LiveCounts* counts() {
    return wishes.counters.empty() ? nullptr : part<LiveCounts>(bytes(mark_rings, false, 0));
  }
  TraceEntry* trace_of(uint32_t thread) {
    return part<TraceEntry>(bytes(mark_rings, !wishes.counters.empty(), thread));
  }

  /// Makes sure that the first `bytes` of an area can be used, of which `backed` can already.
  /// Returns false, and notes that, if the job's share of memory or the folder has no room.
  bool back(Board& board, void* area, std::atomic<uint32_t>& backed, size_t bytes) {
    return bytes <= backed.load(std::memory_order_acquire) || grow(board, area, backed, bytes);
  }
  bool back_cells(Board& board, uint32_t count);

  /// Gives the next number to a thread. Returns -1 if none below `room` is left. Both the process
  /// and its observer do this, and neither waits for the other.
  int32_t add_thread(Board& board, int32_t tid, uint32_t room, bool adopted);

 private:
  bool grow(Board& board, void* area, std::atomic<uint32_t>& backed, size_t bytes);

  template <class T>
  T* part(size_t offset) {
    return reinterpret_cast<T*>(reinterpret_cast<char*>(this) + offset);
  }
};
static_assert(sizeof(Live) % kLargestPageBytes == 0);

}  // namespace lagline::format
