#include "analysis/reduce/slices.h"

#include <algorithm>

#include "analysis/base/statistics.h"
#include "format/live.h"

namespace lagline::analysis {
namespace {

/// Each thread's speed probes since its last slice. A slice follows the witness of its own time.
class RecentProbes {
 public:
  void add(const format::Witness& witness) {
    if (witness.thread >= format::kMaxThreads || witness.probe_milli <= 0) return;
    Recent& recent = of(witness.thread);
    recent.count += witness.probes;
    recent.sum_ns += witness.probe_milli / 1e3 * witness.probes;
  }

  double take_mean_ns(uint32_t thread) {
    Recent& recent = of(thread);
    recent = {.mean_ns = ratio(recent.sum_ns, recent.count, recent.mean_ns)};
    return recent.mean_ns;
  }

 private:
  struct Recent {
    double count = 0;
    double sum_ns = 0;
    double mean_ns = 0;
  };

  Recent& of(uint32_t thread) {
    if (thread >= threads_.size()) threads_.resize(thread + 1);
    return threads_[thread];
  }

  std::vector<Recent> threads_;
};

void make_plausible(format::Sums& sums) {
  const auto within = [](int64_t& value, int64_t most) {
    value = std::clamp<int64_t>(value, 0, most);
  };
  within(sums.gap, kLongestNs);
  within(sums.call, kLongestNs);
  within(sums.gap_preempted_ns, sums.gap);
  within(sums.call_preempted_ns, sums.call);
  within(sums.gap_blocked_ns, sums.gap - sums.gap_preempted_ns);
  within(sums.call_blocked_ns, sums.call - sums.call_preempted_ns);
}

}  // namespace

format::Sums plausible(format::Sums sums) {
  make_plausible(sums);
  return sums;
}

bool Look::join(const Look& next) {
  if (next.exact != exact) return false;
  end_s = next.end_s;
  mean_probe_ns =
      ratio(probes * mean_probe_ns + next.probes * next.mean_probe_ns, probes + next.probes);
  add(next);
  for (const auto sum :
       {&Look::preempted_s, &Look::cpu_s, &Look::system_s, &Look::writes, &Look::instructions,
        &Look::cycles, &Look::cache_misses, &Look::stalled_cycles}) {
    this->*sum += next.*sum;
  }
  return true;
}

Look look_of(const format::Witness& witness, RunClock clock) {
  const double start_s = clock.seconds(witness.begin);
  const double end_s = std::max(start_s, clock.seconds(witness.end));
  // The scheduler's totals lag, so one look may hold a little more than its length.
  const auto seconds = [&](int64_t ns) {
    return static_cast<float>(std::clamp(ns * kSecondsPerNs, 0.0, end_s - start_s + 0.05));
  };
  Look look{.start_s = start_s,
            .end_s = end_s,
            .exact = witness.exact,
            .preempted_s = seconds(witness.preempted_ns),
            .cpu_s = seconds(witness.cpu_ns),
            .system_s = seconds(witness.system_ns),
            .writes = static_cast<float>(witness.writes),
            .instructions = static_cast<float>(witness.instructions),
            .cycles = static_cast<float>(witness.cycles),
            .cache_misses = static_cast<float>(witness.cache_misses),
            .stalled_cycles = static_cast<float>(witness.stalled_cycles)};
  look.blocked_s = seconds(witness.blocked_ns);
  look.steal_s = seconds(witness.steal_ns);
  look.throttled_s = seconds(witness.throttled_ns);
  look.preemptions = witness.preemptions;
  look.minor_faults = witness.minor_faults;
  look.major_faults = witness.major_faults;
  constexpr double kMostMajorFaultS = 0.02;
  const double paging = std::min(1.0, ratio(witness.major_faults, witness.blocks, 1));
  look.paging_s = std::min(paging * look.blocked_s, kMostMajorFaultS * witness.major_faults);
  if (witness.probe_milli > 0) {
    look.probes = witness.probes;
    look.mean_probe_ns = witness.probe_milli / 1e3;
  }
  return look;
}

void note_growth(const format::Memory& memory, int64_t& peak_rss_bytes, Looks& looks) {
  constexpr double kSmallestPageBytes = 4096;
  if (memory.rss_bytes <= peak_rss_bytes) return;
  const double pages = (memory.rss_bytes - peak_rss_bytes) / kSmallestPageBytes;
  peak_rss_bytes = memory.rss_bytes;
  for (auto& [thread, seen] : looks) {
    if (!seen.empty())
      seen.back().growth_faults = std::min<double>(seen.back().minor_faults, pages);
  }
}

void read_slices(const format::ProcessFile& file, RunClock clock,
                 const std::function<void(Slice&)>& visit,
                 const std::function<void(const format::RawRecord&)>& other) {
  Slice slice;
  RecentProbes probes;
  bool open = false;
  const auto close = [&] {
    if (open && !slice.rows.empty()) visit(slice);
    slice.rows.clear();
    open = false;
  };
  file.read(format::Stream::timeline, [&](const format::RawRecord& raw) {
    if (raw.type() == format::SliceRow::kType) {
      if (!open || slice.rows.size() >= format::kMaxCells) return;
      raw.read_into(slice.rows.emplace_back());
      make_plausible(slice.rows.back().sums);
    } else if (const auto head = raw.as<format::Slice>()) {
      close();
      open = head->thread < format::kMaxThreads;
      slice.thread = head->thread;
      slice.start_s = clock.seconds(head->begin);
      slice.end_s = std::max(slice.start_s, clock.seconds(head->end));
      slice.probe_ns = open ? probes.take_mean_ns(head->thread) : 0;
    } else if (raw.type() != format::RecordType::peer_wait) {
      if (const auto witness = raw.as<format::Witness>()) probes.add(*witness);
      if (other) other(raw);
    }
  });
  close();
}

/// A call that spins and yields switches so often that the records of it are lost. The rest of the
/// slice has its own, so what is missing goes to the calls. False if they cannot have held it.
static bool add_lost_yields(Slice& slice, double preempted_ns, double blocked_ns) {
  double room_ns = 0;
  for (const format::SliceRow& row : slice.rows) {
    const format::Sums& sums = row.sums;
    preempted_ns -= sums.gap_preempted_ns + sums.call_preempted_ns;
    blocked_ns -= sums.gap_blocked_ns + sums.call_blocked_ns;
    room_ns += sums.call - sums.call_preempted_ns - sums.call_blocked_ns;
  }
  // A look and a slice do not cover quite the same time.
  const double slack_ns = 0.2 * (slice.end_s - slice.start_s) / kSecondsPerNs;
  if (blocked_ns > slack_ns || preempted_ns > room_ns + slack_ns) return false;
  const double share = std::clamp(ratio(preempted_ns, room_ns), 0.0, 1.0);
  for (format::SliceRow& row : slice.rows) {
    format::Sums& sums = row.sums;
    sums.call_preempted_ns += share * (sums.call - sums.call_preempted_ns - sums.call_blocked_ns);
  }
  return true;
}

void estimate_off_core(Slice& slice, const std::vector<Look>& looks, bool switches_are_timed,
                       const std::function<bool(uint32_t)>& sleeps) {
  double preempted_ns = 0;
  double blocked_ns = 0;
  double timed_ns = 0;
  auto look = std::partition_point(looks.begin(), looks.end(),
                                   [&](const Look& l) { return l.end_s <= slice.start_s; });
  for (; look != looks.end() && look->start_s < slice.end_s; ++look) {
    const double overlap_s =
        std::min(look->end_s, slice.end_s) - std::max(look->start_s, slice.start_s);
    const double share = std::max(0.0, ratio(overlap_s, look->end_s - look->start_s));
    (look->exact ? timed_ns : preempted_ns) += share * look->preempted_s / kSecondsPerNs;
    blocked_ns += look->exact ? 0 : share * look->blocked_s / kSecondsPerNs;
  }
  if (preempted_ns + blocked_ns <= 0) return;
  if (switches_are_timed && add_lost_yields(slice, timed_ns + preempted_ns, blocked_ns)) return;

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
