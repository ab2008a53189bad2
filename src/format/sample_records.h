// The records of samples, of their stacks and of the CPU's counters: types 90 to 99.
#pragma once

#include "format/records.h"

namespace lagline::format {

/// Once half are taken, a function's sampled instructions share a spot. The other half is left for
/// callers, and a stack is cut at the first that finds none.
inline constexpr uint32_t kMaxSpots = 65535;
inline constexpr size_t kMaxHitsPerRecord = 128;

/// In the catalog: a frame of a sampled stack. It is an address, or a line of interpreted code.
struct Spot {
  static constexpr RecordType kType = RecordType{90};
  uint32_t id = 0;
  /// One byte past the instruction's start, so that it is named as a return address is.
  Frame frame;
  /// Where the function that holds it starts in the module, by the unwind tables; 0 if they do not
  /// say. This groups the spots of a stripped program. For interpreted code, a hash of its names.
  uint64_t function = 0;
  /// Only for interpreted code, which lies in module 0. The text is the program's: any bytes.
  std::string_view name;
  std::string_view file;
  uint32_t line = 0;

  void fields(auto&& visit) { visit(id, frame, function, name, file, line); }
};

/// The callers of a frame are a node's id, or one of these.
inline constexpr uint32_t kUnknownCallers = 0;
inline constexpr uint32_t kNoCallers = 1;
inline constexpr uint32_t kFirstStackNode = 2;
/// A table of nodes has no more than this.
inline constexpr uint32_t kMaxStackNodes = 1 << 15;

struct StackNode {
  uint32_t spot = 0;
  uint32_t callers = kUnknownCallers;

  void fields(auto&& visit) { visit(spot, callers); }
};

/// In the timeline, before the samples that use them: nodes of the tree of callers, numbered from
/// `first_id` on. Unless that follows the last record's last id, they begin a new table. No id is
/// given twice, so one that the table lacks stands for unknown callers.
struct StackNodes {
  static constexpr RecordType kType = RecordType{94};
  uint32_t first_id = 0;
  List<StackNode, 256> nodes;

  void fields(auto&& visit) { visit(first_id, nodes); }
};

/// One sample.
struct Hit {
  /// The innermost frame. 0 for code in no file, such as a JIT compiler's.
  uint32_t spot = 0;
  /// The call that the thread was in or, between calls, its last one. 0 before the first.
  uint32_t site = 0;
  bool in_call = false;

  void fields(auto&& visit) { visit(spot, site, in_call); }
};

/// The rest of a sample.
struct HitDetail {
  enum Flag : uint8_t {
    kHoldsGil = 1,
    kAwaitsGil = 2,
    kCollecting = 4,  ///< Python's garbage collector is at work.
    kImporting = 8,
    kPausing = 16,  ///< At the instruction that tells a CPU of a spin loop.
    /// It is in a system call or, if running, has just left one.
    kAtSystemCall = 32,
    /// In the kernel, and in no system call: nearly always that is a page fault.
    kFaulting = 64,
    kAfterAtomic = 128,  ///< It has just ended an atomic update of memory.
  };

  uint32_t callers = kUnknownCallers;
  uint8_t flags = 0;
  /// From its record's `begin`.
  int32_t after_ms = 0;

  void fields(auto&& visit) { visit(callers, flags, after_ms); }
};

/// In the timeline: one thread's samples between two looks. Each stands for `period_ns` on a core
/// and outside the kernel; the kernel's part is `Witness::system_ns`.
struct Samples {
  static constexpr RecordType kType = RecordType{91};
  uint32_t thread = 0;
  Time begin = 0;
  Time end = 0;
  int64_t period_ns = 0;
  List<Hit, kMaxHitsPerRecord> hits;
  /// One for each hit. Runs from before there were stacks have none.
  List<HitDetail, kMaxHitsPerRecord> details;

  void fields(auto&& visit) {
    visit(thread, Instant{begin}, Instant{end}, period_ns, hits, details);
  }
};

/// What a sampled thread was doing. From `lock` on, it slept.
enum class Doing : uint8_t {
  running,
  kernel,
  lock,
  condition,  ///< Also a semaphore, a barrier, or another thread's end.
  timer,
  file,
  pipe,
  socket,
  child,
  events,  ///< In poll, select or the like.
  other_sleep,
};

/// A prime, so that it keeps step with no loop.
inline constexpr uint64_t kFaultsPerSample = 8191;

struct SystemHit {
  Doing doing = Doing::other_sleep;
  /// The time that it stands for. At 0 it stands for `kFaultsPerSample` page faults.
  uint32_t weight_us = 0;
  Hit hit;
  HitDetail detail;

  void fields(auto&& visit) { visit(doing, weight_us, hit, detail); }
};

/// In the timeline: one thread's samples while it slept and, where the host permits those, while it
/// ran in the kernel. Their stacks are the program's own.
struct SystemSamples {
  static constexpr RecordType kType = RecordType{95};
  uint32_t thread = 0;
  Time begin = 0;
  List<SystemHit, kMaxHitsPerRecord> hits;
  /// Samples of any kind that were lost, or that changed while they were read.
  uint32_t dropped = 0;

  void fields(auto&& visit) { visit(thread, Instant{begin}, hits, dropped); }
};

inline constexpr size_t kMaxCpuCounters = 8;

/// In the catalog: one of the counters that `--counters` asked for, summed over the process's
/// threads. A later one of the same index replaces an earlier.
struct CpuCounter {
  static constexpr RecordType kType = RecordType{92};
  uint32_t index = 0;
  std::string_view name;
  /// Scaled up if `counted_share` is under 1.
  double value = 0;
  /// The share of the time for which the CPU had room for it. At 0 there is no value.
  double counted_share = 0;

  void fields(auto&& visit) { visit(index, name, value, counted_share); }
};

/// In the catalog: what one counter counted in one cell's gaps and calls, scaled. Negative where it
/// never had room. A later one replaces an earlier.
struct CellCounter {
  static constexpr RecordType kType = RecordType{93};
  uint32_t cell = 0;
  uint32_t index = 0;
  int64_t gap = 0;
  int64_t call = 0;

  void fields(auto&& visit) { visit(cell, index, gap, call); }
};

/// In the timeline: CPU time of threads that were not watched. A thread that makes no call is found
/// only once it has worked for a while, and a brief one never.
struct UnwatchedWork {
  static constexpr RecordType kType = RecordType{110};
  Time begin = 0;
  Time end = 0;
  int64_t cpu_ns = 0;
  /// For most of that time. Otherwise those threads may also have waited for a core.
  bool had_idle_core = false;

  void fields(auto&& visit) { visit(Instant{begin}, Instant{end}, cpu_ns, had_idle_core); }
};

/// `Cell::work` for a gap of this many instructions: four buckets for each doubling. All that is
/// under 1,024 is bucket 1, since the recorder's own instructions would blur finer ones.
constexpr uint32_t work_bucket(uint64_t instructions) {
  constexpr int kFirstOctave = 10;
  if (instructions >> kFirstOctave == 0) return 1;
  const int top = 63 - __builtin_clzll(instructions);
  return 2 + 4 * (top - kFirstOctave) + ((instructions >> (top - 2)) & 3);
}

}  // namespace lagline::format
