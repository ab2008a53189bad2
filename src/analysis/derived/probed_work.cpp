#include "analysis/derived/probed_work.h"

#include <algorithm>
#include <cmath>

#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

double computed_s(const format::Sums& sums) {
  return 1e-9 * std::max<int64_t>(0, sums.gap - sums.gap_preempted_ns - sums.gap_blocked_ns);
}

}  // namespace

void ProbedWorkReader::read(const format::RawRecord& record) {
  if (const auto slice = record.as<format::Slice>()) {
    is_own_slice_ = slice->thread == thread_;
    // The probe runs at calls, so the look that covers the end of a long step speaks for it.
    const format::Time last_ns = std::min(slice->end - slice->begin, format::kSliceNs);
    if (is_own_slice_) slices_.push_back({slice->end - last_ns / 2});
  } else if (const auto row = record.as<format::SliceRow>()) {
    if (is_own_slice_) add_row(*row, slices_.back());
  } else if (const auto look = record.as<format::Witness>()) {
    if (look->thread != thread_ || look->probes == 0 || look->probe_milli <= 0) return;
    constexpr double kMostTaken = 0.05;
    probes_.push_back(
        {look->end, static_cast<float>(std::log(look->probe_milli)),
         look->preempted_ns + look->steal_ns <= kMostTaken * (look->end - look->begin)});
  }
}

void ProbedWorkReader::add_row(const format::SliceRow& row, Work& work) const {
  work.all_s += computed_s(row.sums);
  if (row.cell == 0 || row.cell >= catalog_.totals.size()) return;
  // Code that runs in only one or two slices has no mean to be compared with.
  const format::Sums& total = catalog_.totals[row.cell];
  if (3 * row.sums.count > total.count) return;
  work.recurring_s += computed_s(row.sums);
  work.usual_s += computed_s(total) * ratio(row.sums.count, total.count);
}

ProbedRank ProbedWorkReader::finish() const {
  ProbedRank rank;
  auto slice = slices_.begin();
  for (const Probe& probe : probes_) {
    Work sum;
    for (; slice != slices_.end() && slice->time <= probe.until; ++slice) {
      sum.all_s += slice->all_s;
      sum.recurring_s += slice->recurring_s;
      sum.usual_s += slice->usual_s;
    }
    if (sum.all_s <= 0) continue;
    rank.push_back({probe.log_time, static_cast<float>(sum.all_s)});
    if (probe.is_undisturbed && sum.usual_s > 0 && sum.recurring_s > sum.all_s / 2)
      rank.back().log_pace = std::log(sum.recurring_s / sum.usual_s);
  }
  return rank;
}

}  // namespace lagline::analysis
