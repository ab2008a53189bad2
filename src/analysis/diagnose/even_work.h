// What each worker's code would take if the work were even: a level for each piece of code in each
// window of the run, and a term for a worker that lastingly differs from it.
#pragma once

#include <unordered_map>

#include "analysis/diagnose/workers.h"

namespace lagline::analysis {

struct Windows {
  size_t from = 0;
  size_t to = SIZE_MAX;

  bool holds(size_t window) const { return window >= from && window < to; }
};

/// By how much of the mean one worker's time in some code lies above it.
struct Surplus {
  Windows stretch = {0, 0};
  float inside = 0;
  float outside = 0;

  float at(size_t window) const { return stretch.holds(window) ? inside : outside; }
};

/// Fits a constant to the series, or two levels if a stretch stands out. What is within the
/// series' own noise is 0. NaN stands for a window without any work.
Surplus fit_surplus(const std::vector<float>& series);

class EvenWork {
 public:
  /// For one fragment.
  struct Expected {
    /// With the work shared evenly.
    double even_s = 0;
    /// What this worker lastingly takes beyond that.
    double surplus_s = 0;
  };

  explicit EvenWork(const Workers& workers);

  /// For a fragment that took `duration_s` without what the machine took.
  Expected expect(size_t worker, uint64_t place, double time_s, double duration_s) const;
  /// A worker's time in some code, and its fragments, in these windows or in all.
  Spent spent(size_t worker, uint64_t place, Windows windows = {}) const;
  /// The same for the mean of those that share the work.
  Spent mean_spent(uint64_t place, Windows windows = {}) const;
  /// What the snapshots of any one worker would wrongly show even work to gain in some code. They
  /// miss its shortest fragments, and windows cut the workers' slices differently.
  double unseen_s(uint64_t place) const;
  /// Over the whole run, stalls included.
  double beyond_even_s(size_t worker, uint64_t place) const;
  /// A worker's code, without waiting.
  std::vector<uint64_t> places_of(size_t worker) const;

  const Axis& windows() const { return windows_; }
  /// Over the workers that have a share: work, and what the machine took of it.
  double mean_work_s() const { return mean_work_s_; }
  double mean_taken_s() const { return mean_taken_s_; }
  /// Both together, for the worker that has most.
  double most_busy_s() const { return most_busy_s_; }

 private:
  /// Code whose time is shared out as one: a place that most workers run, or all the others.
  struct Pool {
    /// It has one cell for so many windows.
    size_t width = 1;
    double unseen_share = 0;
  };
  struct Row {
    size_t pool = 0;
    /// By window.
    std::vector<Spent> windows;
    /// By the pool's cell: the mean fragment, once the pool's time is even.
    std::vector<float> even_s;
    /// By cell: its worker's lasting surplus, as a share of that.
    std::vector<float> surplus;
    /// All its time, over what that would be with even work.
    double over_even = 1;
  };

  using RowsByWorker = std::vector<std::vector<Row*>>;

  void add_rows(size_t worker);
  void form_pools();
  size_t width_for(const RowsByWorker& rows_by_worker) const;
  /// Returns the pool's mean time by window. A worker keeps for itself as much as its stand-in.
  std::vector<float> share_out(size_t pool, const RowsByWorker& rows_by_worker,
                               const std::vector<std::vector<float>>& stand_ins_s);
  void calibrate();
  const Row* find_row(size_t worker, uint64_t place) const;

  const Workers& workers_;
  Axis windows_;
  size_t sharers_ = 0;
  /// By worker, then place.
  std::vector<std::map<uint64_t, Row>> rows_;
  std::vector<Pool> pools_;
  double mean_work_s_ = 0;
  double mean_taken_s_ = 0;
  double most_busy_s_ = 0;
};

}  // namespace lagline::analysis
