// Classes of fragments that do the same work, and the quiet level of each, within one process.
#pragma once

#include "analysis/base/statistics.h"
#include "analysis/reduce/places.h"
#include "analysis/reduce/slices.h"

namespace lagline::analysis {

inline constexpr uint64_t kTrustedSamples = 30;

/// What the time of a class means for its thread.
enum class Use : uint8_t {
  compute,  ///< A gap between calls.
  local,    ///< A call that waits for nobody.
  wait,
  io,
  ignored,  ///< Start-up, shut-down and pauses.
};

/// Whom a thread waits for in some code.
enum class Awaits : uint8_t { nobody, ranks, threads, device };

/// Consecutive fragments of a class. Baselines come from chunks, so that whatever recurs within
/// one, such as a heavy step, is part of the level.
struct Chunk {
  double start_s = 0;
  double end_s = 0;
  double count = 0;
  double on_core_ns = 0;
  double blocked_ns = 0;
  /// Its fragments, weighted by the share of their slice for which the thread was preempted.
  double preempted_count = 0;
  double bytes = 0;
  /// The part of `on_core_ns` for which the speed probe's time is known, and the sum of that part
  /// times the logarithm of the probe's time.
  double probed_ns = 0;
  double probe_octave_ns = 0;

  /// 0 if it is not known.
  double probe_octaves() const { return ratio(probe_octave_ns, probed_ns); }
};

/// Work takes the speed probe's slowdown to the power of `sensitivity`.
struct CoreSpeed {
  /// 0 if the probe never ran.
  double quiet_probe_ns = 0;
  double sensitivity = 1;
};

inline constexpr double kProbeStepsPerOctave = 12;

/// The fragments that ran while the logarithm of the speed probe's time lay at one step.
struct DurationsAtSpeed {
  int probe_step = 0;
  Histogram durations;
};

struct FragmentClass {
  Use use = Use::compute;
  Awaits awaits = Awaits::nobody;
  Domain domain = Domain::mpi;
  bool is_gap = false;
  uint32_t thread = 0;
  /// The same in every process that runs this code.
  uint64_t key = 0;
  /// Keys from `Places`. Only a gap has a `from_site`.
  uint64_t place = 0;
  uint64_t from_site = 0;
  uint64_t site = 0;
  uint32_t size_bucket = 0;
  /// For a gap whose instructions were counted: their bucket.
  uint32_t work_bucket = 0;
  /// For empty polls, the id of their site: a whole polling loop there is then one fragment.
  uint32_t poll_site = 0;
  /// The index of the class that learns its level, if not itself. How a site's waiting falls on its
  /// peers and sizes is chance, so they share one.
  uint32_t pool = 0;

  // Exact totals.
  uint64_t count = 0;
  uint64_t bytes = 0;
  double time_ns = 0;
  /// The part of that which has rows of its own in slices. A crowded slice has only the longest.
  double seen_ns = 0;
  double preempted_ns = 0;

  /// Its rows, and those among them in which it slept for a good part of its time.
  uint32_t rows = 0;
  uint32_t sleepy_rows = 0;
  /// Its durations are sorted by speed while it learns, and are all together once it has settled.
  std::vector<DurationsAtSpeed> by_speed;
  Histogram durations;
  /// When its first and last rows were seen.
  double first_s = 0;
  double last_s = 0;
  Chunk open_chunk;
  std::vector<Chunk> chunks;

  /// At least 30 fragments, with a median absolute deviation of at most 15% of their median, either
  /// as they are or once the core is brought to one speed.
  bool trusted = false;
  /// Whether `usual_ns` holds, and whether `usual_blocked_ns` does.
  bool has_level = false;
  bool has_blocked_level = false;
  /// It runs for most of the run. One that does not may lie wholly within a disturbance.
  bool lasts = false;
  /// A wait, or the gap between two polls, that has no reason of its own to sleep.
  bool spins = false;
  /// A gap that begins or ends wherever an interpreter hands its lock over. It is no fixed work.
  bool is_cut_by_chance = false;
  /// For one fragment, when quiet. A wait's `usual_ns` includes its blocked time.
  double usual_ns = 0;
  double usual_blocked_ns = 0;
  double usual_bytes = 0;
  /// For computation that stands in, for a while, for the same edge before a smaller call or
  /// with fewer instructions: how much longer it takes than that.
  double extra_work_ns = 0;

  /// Computation without a level that runs often enough to be held against its peers'.
  bool is_uneven() const {
    return lasts && is_gap && !has_level && poll_site == 0 && !is_cut_by_chance &&
           count >= kTrustedSamples;
  }
};

/// One side of a row: its gaps or its calls.
struct Part {
  uint32_t class_index = 0;
  /// Fragments. It may be 0 for a polling loop that goes on.
  double count = 0;
  double time_ns = 0;
  double preempted_ns = 0;
  double blocked_ns = 0;
  double bytes = 0;
  const Histogram::Samples* samples = nullptr;

  double on_core_ns() const { return time_ns - preempted_ns - blocked_ns; }
};

class Classes {
 public:
  /// The classes of time that is in no known cell.
  static constexpr uint32_t kOtherGaps = 0;
  static constexpr uint32_t kOtherCalls = 1;

  Classes(const format::Catalog& catalog, ProcessPlaces& places, double life_s);

  /// Splits each of a slice's rows into its gaps and its calls. The parts are valid until the next
  /// call.
  const std::vector<Part>& parts_of(const Slice& slice);
  /// Learns from each slice in turn; then `settle` sets the levels.
  void learn(const Slice& slice);
  void settle();

  const FragmentClass& operator[](uint32_t index) const { return classes_[index]; }
  const std::vector<FragmentClass>& all() const { return classes_; }
  const FragmentClass& gaps_of(uint32_t cell) const { return classes_[of_cell(cell).gap]; }
  const FragmentClass& calls_of(uint32_t cell) const { return classes_[of_cell(cell).call]; }
  /// Once settled.
  CoreSpeed core_of(uint32_t thread) const;

 private:
  struct CellClasses {
    uint32_t gap = kOtherGaps;
    uint32_t call = kOtherCalls;
    /// The site of the polling loop that this cell's steps end, or 0.
    uint32_t ends_loop = 0;
  };

  const CellClasses& of_cell(uint32_t cell) const;
  void find_core_speeds();
  void find_spinning();
  void find_extra_work();

  double life_s_;
  double chunk_s_;
  std::vector<FragmentClass> classes_;
  std::vector<CellClasses> cells_;
  std::vector<Part> parts_;
  /// By site: the polling loops that ended in the current slice.
  std::vector<double> loops_;
  /// By thread.
  std::map<uint32_t, std::vector<float>> probes_ns_;
  std::map<uint32_t, CoreSpeed> cores_;
};

/// A call in this domain and role.
Use use_of(const format::Name& name, format::CellKind kind);

}  // namespace lagline::analysis
