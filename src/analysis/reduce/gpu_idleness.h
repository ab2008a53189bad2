// When a process's GPU waited for its host.
#pragma once

#include <vector>

#include "analysis/reduce/slices.h"
#include "format/gpu_records.h"

namespace lagline::analysis {

class GpuIdleness {
 public:
  void add(const format::GpuIdle& record, double begin_s);
  /// After the last. Where kernels were only counted, it was as idle as around that. No idle time
  /// is charged where nothing is known.
  void fill_in_unseen();

  bool empty() const { return stretches_.empty(); }
  double begin_s() const { return begin_s_; }
  double end_s() const { return begin_of(stretches_.size()); }
  bool covers(double time_s) const {
    return !empty() && time_s >= begin_s_ && time_s <= stretches_.back().end_s;
  }
  /// From 0 to 1, at a time that it covers.
  float share_at(double time_s) const;
  /// Its idle time in equal parts of a stretch.
  std::vector<float> by_window_s(double from_s, double to_s, size_t windows) const;
  /// The part of all that in which it copied from or to pageable memory.
  double pageable_s() const { return pageable_s_; }

 private:
  static constexpr float kUnknown = -1;
  static constexpr float kSkipped = -2;

  struct IdleStretch {
    double end_s = 0;
    /// A share, or one of the two negative marks.
    float idle = 0;
  };

  double begin_of(size_t index) const { return index > 0 ? stretches_[index - 1].end_s : begin_s_; }
  void join_pairs();

  double begin_s_ = 0;
  std::vector<IdleStretch> stretches_;
  double pageable_s_ = 0;
};

}  // namespace lagline::analysis
