// The records of instruction-pointer samples and of the CPU's counters: types 90 to 99.
#pragma once

#include "format/records.h"

namespace lagline::format {

/// Later addresses share a spot with offset 0 for each module.
inline constexpr uint32_t kMaxSpots = 32768;
inline constexpr size_t kMaxHitsPerRecord = 128;

/// In the catalog: an address at which a thread was sampled.
struct Spot {
  static constexpr RecordType kType = RecordType{90};
  uint32_t id = 0;
  /// One byte past the instruction's start, so that it is named as a return address is.
  Frame frame;
  /// Where the function that holds it starts in the module, by the unwind tables; 0 if they do not
  /// say. This groups the spots of a stripped program.
  uint64_t function = 0;

  void fields(auto&& visit) { visit(id, frame, function); }
};

/// One sample.
struct Hit {
  /// 0 for code in no file, such as a JIT compiler's.
  uint32_t spot = 0;
  /// The call that the thread was in or, between calls, its last one. 0 before the first.
  uint32_t site = 0;
  bool in_call = false;

  void fields(auto&& visit) { visit(spot, site, in_call); }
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

  void fields(auto&& visit) { visit(thread, Instant{begin}, Instant{end}, period_ns, hits); }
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

/// `Cell::work` for a gap of this many instructions: four buckets for each doubling. All that is
/// under 1,024 is bucket 1, since the recorder's own instructions would blur finer ones.
constexpr uint32_t work_bucket(uint64_t instructions) {
  constexpr int kFirstOctave = 10;
  if (instructions >> kFirstOctave == 0) return 1;
  const int top = 63 - __builtin_clzll(instructions);
  return 2 + 4 * (top - kFirstOctave) + ((instructions >> (top - 2)) & 3);
}

}  // namespace lagline::format
