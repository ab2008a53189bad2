// A lane is something that does a rank's work: a thread or a GPU. Each process is reduced to a few
// lanes of time bins, and the search for incidents, their blame and their cost sees only those.
#pragma once

#include <algorithm>
#include <cmath>

#include "analysis/base/axis.h"
#include "analysis/model/variance.h"

namespace lagline::analysis {

/// What the witnesses counted in some stretch of time.
struct Witnessed {
  float blocked_s = 0;
  /// The part of `blocked_s` in which pages came from disk.
  float paging_s = 0;
  float steal_s = 0;
  float throttled_s = 0;
  float preemptions = 0;
  float minor_faults = 0;
  /// Those of them that took the process to a new peak of resident memory.
  float growth_faults = 0;
  float major_faults = 0;
  float probes = 0;

  void add(const Witnessed& other, float share = 1);
};

/// What a lane did in some stretch of time. Every member is a sum, so bins can be split and joined.
struct Activity : Witnessed {
  /// The time for which anything is known of the lane.
  float span_s = 0;
  /// The time that the work done here takes when quiet. Work without a baseline counts as it came.
  float work_s = 0;
  /// The part of `work_s` that has a baseline, and the part that is file I/O with one.
  float measured_s = 0;
  float usual_io_s = 0;
  /// The part of `work_s` that is sleep in code too rare to have a baseline.
  float rare_sleep_s = 0;
  /// The part that is other sleep, or file I/O.
  float idle_work_s = 0;
  /// The part of `work_s`, and its fragments, in code that runs all along but has no baseline.
  float uneven_s = 0;
  float uneven_count = 0;
  /// The lane's own time beyond `work_s`. `unexplained` is the remainder, and may be negative.
  ByCause<float> excess_s = {};
  /// In calls that wait for others. A GPU's idle time belongs here.
  float wait_s = 0;
  /// The part of `wait_s` that has no baseline, and the quiet time of the rest.
  float unknown_wait_s = 0;
  float usual_wait_s = 0;
  /// Time that is part of both `wait_s` and `excess_s`: off the core inside a waiting call.
  float stalled_wait_s = 0;
  /// The waiting calls that finished, without empty polls.
  float waits = 0;

  /// Computation's time off the core that is no excess: periodic noise, and the job's own threads.
  float crowded_s = 0;

  /// The summed time of the speed probes.
  float probe_ns = 0;
  /// `measured_s`, scaled by how the calls' sizes compare with their usual ones.
  float sized_s = 0;

  void add(const Activity& other, float share = 1);
  float total_excess_s() const;
  /// Its work on a core that has no baseline.
  float unmeasured_s() const {
    return std::max(0.0F, work_s - measured_s - rare_sleep_s - idle_work_s);
  }
  /// How much longer it waited than its progress explains.
  float extra_wait_s() const { return wait_s - unknown_wait_s - usual_wait_s; }
};

/// What a mark says of its place.
enum class Marked : uint8_t {
  off_core,  ///< The lane was preempted or blocked there.
  slow,      ///< It worked there for longer than usual.
  io,        ///< Its file I/O there took longer than usual.
  waiting,   ///< It waited there for longer than usual.
};

/// The place that took most of one kind of excess in a bin.
struct Mark {
  /// An index into `Lane::places`.
  uint16_t place = 0;
  /// Only orders marks: tenths of a millisecond.
  uint16_t weight = 0;
};

struct Bin : Activity {
  std::array<Mark, 4> marks = {};
};

/// A clause of evidence, shown with any incident of this cause on the lane that it overlaps.
struct Remark {
  double start_s = 0;
  double end_s = 0;
  Cause cause = Cause::unexplained;
  std::string text;
  /// The process that it is about, or 0.
  int pid = 0;
  /// On a GPU: how many other processes it had at most.
  int neighbours = 0;
};

/// A time in which a lane was slow for one cause.
struct Stretch {
  Cause cause = Cause::unexplained;
  /// The bins that hold its excess.
  size_t from_bin = 0;
  size_t to_bin = 0;
  /// To within a part of a bin.
  double start_s = 0;
  double end_s = 0;
  double excess_s = 0;
};

struct Lane {
  enum class Kind : uint8_t { thread, gpu };

  Kind kind = Kind::thread;
  /// Such as "thread 2" or "GPU 0".
  std::string name;
  /// Of a GPU, if it is known.
  std::string uuid;
  double bin_s = 0;
  /// `bins[0]` begins at second `first_bin * bin_s`.
  size_t first_bin = 0;
  std::vector<Bin> bins;
  /// Keys from `Places`.
  std::vector<uint64_t> places;
  std::vector<Remark> remarks;

  /// Spreads what happened between two seconds of the run evenly over their bins. What lies outside
  /// the lane's bins is dropped.
  void add(double start_s, double end_s, const Activity& activity);
  /// Says that `place` took `excess_s` of the excess between two seconds.
  void mark(double start_s, double end_s, Marked kind, uint64_t place, double excess_s);

  /// Calls `visit(index, share)` for each of `bins` that the stretch touches.
  void spread(double start_s, double end_s, auto&& visit) const {
    axis().spread(start_s, end_s, visit);
  }

  Axis axis() const { return {bin_s, first_bin, bins.size()}; }
  size_t end_bin() const { return first_bin + bins.size(); }
  /// By the run's numbering. Empty outside the lane.
  const Bin& at(size_t bin) const;
  Activity sum(size_t from_bin, size_t to_bin) const;
  Activity total() const { return sum(first_bin, end_bin()); }
  /// Joins bins until they are `wider_s` wide, which is `bin_s` times a power of two.
  void widen(double wider_s);
};

}  // namespace lagline::analysis
