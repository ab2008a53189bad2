#include "analysis/slices.h"

#include <algorithm>

#include "analysis/statistics.h"
#include "format/live.h"

namespace lagline::analysis {

int64_t RunClock::ns(format::Time instant) const {
  int64_t sum = 0;
  if (__builtin_add_overflow(instant, to_run_ns, &sum)) return 0;
  return std::clamp<int64_t>(sum, 0, kLongestNs);
}

format::Sums plausible(format::Sums sums) {
  const auto within = [](int64_t& value, int64_t most) {
    value = std::clamp<int64_t>(value, 0, most);
  };
  within(sums.gap, kLongestNs);
  within(sums.call, kLongestNs);
  within(sums.gap_preempted_ns, sums.gap);
  within(sums.call_preempted_ns, sums.call);
  within(sums.gap_blocked_ns, sums.gap - sums.gap_preempted_ns);
  within(sums.call_blocked_ns, sums.call - sums.call_preempted_ns);
  return sums;
}

Look look_of(const format::Witness& witness, RunClock clock) {
  const double start_s = clock.seconds(witness.begin);
  const double end_s = std::max(start_s, clock.seconds(witness.end));
  // The scheduler's totals lag, so one look may hold a little more than its length.
  const auto seconds = [&](int64_t ns) {
    return static_cast<float>(std::clamp(ns * kSecondsPerNs, 0.0, end_s - start_s + 0.05));
  };
  const bool probed = witness.probe_milli > 0;
  return {.start_s = start_s,
          .end_s = end_s,
          .exact = witness.exact,
          .preempted_s = seconds(witness.preempted_ns),
          .blocked_s = seconds(witness.blocked_ns),
          .steal_s = seconds(witness.steal_ns),
          .throttled_s = seconds(witness.throttled_ns),
          .preemptions = static_cast<float>(witness.preemptions),
          .minor_faults = static_cast<float>(witness.minor_faults),
          .major_faults = static_cast<float>(witness.major_faults),
          .probes = probed ? static_cast<float>(witness.probes) : 0,
          .mean_probe_ns = probed ? static_cast<float>(witness.probe_milli / 1e3) : 0};
}

void read_slices(const format::ProcessFile& file, RunClock clock,
                 const std::function<void(Slice&)>& visit,
                 const std::function<void(const format::RawRecord&)>& other) {
  Slice slice;
  bool open = false;
  const auto close = [&] {
    if (open && !slice.rows.empty()) visit(slice);
    slice.rows.clear();
    open = false;
  };
  file.read(format::Stream::timeline, [&](const format::RawRecord& raw) {
    if (const auto row = raw.as<format::SliceRow>()) {
      if (!open || slice.rows.size() >= format::kMaxCells) return;
      slice.rows.push_back(*row);
      slice.rows.back().sums = plausible(row->sums);
    } else if (const auto head = raw.as<format::Slice>()) {
      close();
      open = head->thread < format::kMaxThreads;
      slice.thread = head->thread;
      slice.start_s = clock.seconds(head->begin);
      slice.end_s = std::max(slice.start_s, clock.seconds(head->end));
    } else if (raw.type() != format::RecordType::peer_wait && other) {
      other(raw);
    }
  });
  close();
}

void estimate_off_core(Slice& slice, const std::vector<Look>& looks,
                       const std::function<bool(uint32_t)>& sleeps) {
  double preempted_ns = 0;
  double blocked_ns = 0;
  auto look = std::partition_point(looks.begin(), looks.end(),
                                   [&](const Look& l) { return l.end_s <= slice.start_s; });
  for (; look != looks.end() && look->start_s < slice.end_s; ++look) {
    if (look->exact) continue;
    const double overlap_s =
        std::min(look->end_s, slice.end_s) - std::max(look->start_s, slice.start_s);
    const double share = std::max(0.0, ratio(overlap_s, look->end_s - look->start_s));
    preempted_ns += share * look->preempted_s / kSecondsPerNs;
    blocked_ns += share * look->blocked_s / kSecondsPerNs;
  }
  if (preempted_ns + blocked_ns <= 0) return;

  // Sleep goes first to calls that sleep, and then to computation.
  double gaps_ns = 0, calls_ns = 0, sleeping_ns = 0;
  for (const format::SliceRow& row : slice.rows) {
    gaps_ns += row.sums.gap;
    calls_ns += row.sums.call;
    if (sleeps(row.cell)) sleeping_ns += row.sums.call;
  }
  const double asleep_in_calls = std::min(1.0, ratio(blocked_ns, sleeping_ns));
  const double asleep_in_gaps = std::clamp(ratio(blocked_ns - sleeping_ns, gaps_ns), 0.0, 1.0);
  const double awake_ns = gaps_ns * (1 - asleep_in_gaps) + calls_ns - sleeping_ns * asleep_in_calls;
  const double preempted = std::min(1.0, ratio(preempted_ns, awake_ns));
  for (format::SliceRow& row : slice.rows) {
    format::Sums& sums = row.sums;
    sums.gap_blocked_ns = sums.gap * asleep_in_gaps;
    sums.call_blocked_ns = sleeps(row.cell) ? sums.call * asleep_in_calls : 0;
    sums.gap_preempted_ns = (sums.gap - sums.gap_blocked_ns) * preempted;
    sums.call_preempted_ns = (sums.call - sums.call_blocked_ns) * preempted;
  }
}

}  // namespace lagline::analysis
