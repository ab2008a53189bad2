#include "analysis/reduce/gpu_idleness.h"

#include <algorithm>

#include "analysis/base/axis.h"
#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

constexpr size_t kMostIdleStretches = 1 << 20;
/// So long a time holds several spells in which fast launches were timed.
constexpr double kFilledTogetherS = 2;

}  // namespace

void GpuIdleness::join_pairs() {
  std::vector<IdleStretch> joined;
  for (size_t i = 0; i + 1 < stretches_.size(); i += 2) {
    double seen_s = 0, idle_s = 0;
    for (const size_t each : {i, i + 1}) {
      const double length_s =
          stretches_[each].idle >= 0 ? stretches_[each].end_s - begin_of(each) : 0;
      seen_s += length_s;
      idle_s += length_s * stretches_[each].idle;
    }
    const float mark = std::max(stretches_[i].idle, stretches_[i + 1].idle);
    joined.push_back({stretches_[i + 1].end_s, static_cast<float>(ratio(idle_s, seen_s, mark))});
  }
  stretches_ = std::move(joined);
}

void GpuIdleness::add(const format::GpuIdle& record, double begin_s) {
  const auto seconds = [](format::Time ns) {
    return std::clamp<int64_t>(ns, 0, kLongestNs) * kSecondsPerNs;
  };
  if (empty()) begin_s_ = begin_s;
  // A record was lost.
  if (!empty() && begin_s > stretches_.back().end_s + 1e-3)
    stretches_.push_back({begin_s, kUnknown});
  pageable_s_ += seconds(record.pageable);
  for (const format::GpuIdle::Stretch& each : record.stretches) {
    if (stretches_.size() >= kMostIdleStretches) join_pairs();
    constexpr float kWhole = format::GpuIdle::kWhole;
    begin_s += seconds(each.length);
    const float mark = each.idle == format::GpuIdle::kSkipped ? kSkipped : kUnknown;
    stretches_.push_back({std::max(begin_s, begin_of(stretches_.size())),
                          each.idle <= format::GpuIdle::kWhole ? each.idle / kWhole : mark});
  }
}

void GpuIdleness::fill_in_unseen() {
  for (size_t first = 0, end = 0; first < stretches_.size(); first = end) {
    double seen_s = 0, idle_s = 0, otherwise = 0;
    const auto length_s = [&](size_t index) { return stretches_[index].end_s - begin_of(index); };
    for (; end < stretches_.size() && begin_of(end) < begin_of(first) + kFilledTogetherS; ++end) {
      if (stretches_[end].idle == 1) otherwise = 1;
      // Launches are counted only while they come quickly, and a long wait is no such time.
      if (stretches_[end].idle < 0 || stretches_[end].idle == 1) continue;
      seen_s += length_s(end);
      idle_s += length_s(end) * stretches_[end].idle;
    }
    end = std::max(end, first + 1);
    for (size_t i = first; i < end; ++i) {
      if (stretches_[i].idle == kUnknown) stretches_[i].idle = 0;
      if (stretches_[i].idle == kSkipped) stretches_[i].idle = ratio(idle_s, seen_s, otherwise);
    }
  }
}

float GpuIdleness::share_at(double time_s) const {
  const auto found = std::ranges::lower_bound(stretches_, time_s, {}, &IdleStretch::end_s);
  return found != stretches_.end() ? found->idle : 0;
}

std::vector<float> GpuIdleness::by_window_s(double from_s, double to_s, size_t windows) const {
  std::vector<double> sums_s(windows);
  const Axis axis{(to_s - from_s) / windows, 0, windows};
  for (size_t i = 0; i < stretches_.size() && to_s > from_s; ++i) {
    const double idle_s = (stretches_[i].end_s - begin_of(i)) * stretches_[i].idle;
    axis.spread(begin_of(i) - from_s, stretches_[i].end_s - from_s,
                [&](size_t window, double share) { sums_s[window] += share * idle_s; });
  }
  return {sums_s.begin(), sums_s.end()};
}

}  // namespace lagline::analysis
