#include "analysis/reduce/thread_lane.h"

#include <utility>

#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

/// What a slice's parts add up to, and which of them took most of each kind of excess.
class SliceSum {
 public:
  void add(const FragmentClass& of, const Part& part) {
    if (of.use == Use::ignored) {
      ignored_s += part.time_ns * kSecondsPerNs;
      return;
    }
    note(Marked::off_core, of, (part.preempted_ns + kGuess * part.time_ns) * kSecondsPerNs);
    if (of.use == Use::wait) return add_wait(of, part);
    if (of.use == Use::io) return add_io(of, part);
    add_work(of, part);
  }

  Activity activity;
  double ignored_s = 0;
  std::array<std::pair<double, uint64_t>, 4> largest = {};

 private:
  /// Where no excess is known, the longest computation is the best guess of its place.
  static constexpr double kGuess = 0.01;

  void note(Marked kind, const FragmentClass& of, double excess_s) {
    auto& best = largest[static_cast<size_t>(kind)];
    if (excess_s > best.first && of.place != 0) best = {excess_s, of.place};
  }

  void add_work(const FragmentClass& of, const Part& part) {
    const double blocked_s = part.blocked_ns * kSecondsPerNs;
    if (of.poll_site != 0 && !of.spins) {
      activity.wait_s += blocked_s;
      activity.unknown_wait_s += blocked_s;
    } else if (of.has_blocked_level) {
      const double usual_s = part.count * of.usual_blocked_ns * kSecondsPerNs;
      activity.work_s += usual_s;
      (of.lasts ? activity.idle_work_s : activity.rare_sleep_s) += usual_s;
      activity.excess_s.of(Cause::blocked) += blocked_s - usual_s;
      note(Marked::off_core, of, blocked_s - usual_s);
    } else {
      activity.work_s += blocked_s;
      activity.rare_sleep_s += blocked_s;
      note(Marked::off_core, of, blocked_s);
    }

    const double on_core_s = part.on_core_ns() * kSecondsPerNs;
    if (!of.has_level) {
      activity.work_s += on_core_s;
      activity.uneven_s += of.is_uneven() ? on_core_s : 0;
      activity.uneven_count += of.is_uneven() ? part.count : 0;
      note(Marked::slow, of, kGuess * on_core_s);
      return;
    }
    const double extra_s = part.count * of.extra_work_ns * kSecondsPerNs;
    const double usual_s = part.count * of.usual_ns * kSecondsPerNs - extra_s;
    activity.work_s += usual_s;
    activity.measured_s += usual_s;
    activity.sized_s += usual_s * std::min(ratio(part.bytes, part.count * of.usual_bytes, 1), 4.0);
    activity.excess_s.of(Cause::more_work) += extra_s;
    activity.excess_s.of(Cause::unexplained) += on_core_s - usual_s - extra_s;
    note(Marked::slow, of, on_core_s - usual_s);
  }

  void add_wait(const FragmentClass& of, const Part& part) {
    const double time_s = part.time_ns * kSecondsPerNs;
    activity.wait_s += time_s;
    activity.waits += of.poll_site == 0 ? part.count : 0;
    activity.stalled_wait_s += part.preempted_ns * kSecondsPerNs;
    const double usual_s = of.has_level ? part.count * of.usual_ns * kSecondsPerNs : 0;
    activity.usual_wait_s += usual_s;
    activity.unknown_wait_s += of.has_level ? 0 : time_s;
    note(Marked::waiting, of, time_s - usual_s);
    if (!of.spins) return;
    const double blocked_s = part.blocked_ns * kSecondsPerNs;
    activity.excess_s.of(Cause::blocked) += blocked_s;
    activity.stalled_wait_s += blocked_s;
    note(Marked::off_core, of, blocked_s);
  }

  void add_io(const FragmentClass& of, const Part& part) {
    const double time_s = (part.time_ns - part.preempted_ns) * kSecondsPerNs;
    const double usual_s = of.has_level ? part.count * of.usual_ns * kSecondsPerNs : time_s;
    activity.work_s += usual_s;
    activity.idle_work_s += usual_s;
    if (!of.has_level) return;
    activity.usual_io_s += usual_s;
    activity.excess_s.of(Cause::io) += time_s - usual_s;
    note(Marked::io, of, time_s - usual_s);
  }
};

std::vector<Level> largest_levels(const Classes& classes, uint32_t thread) {
  constexpr size_t kMostLevels = 32;
  std::vector<Level> levels;
  for (const FragmentClass& of : classes.all()) {
    if (of.thread != thread || of.use != Use::compute || !of.has_level || of.poll_site != 0)
      continue;
    levels.push_back({of.key, of.place, static_cast<float>(of.count),
                      static_cast<float>(of.usual_ns * kSecondsPerNs),
                      static_cast<float>(of.usual_blocked_ns * kSecondsPerNs)});
  }
  std::stable_sort(levels.begin(), levels.end(), [](const Level& a, const Level& b) {
    return a.count * (a.on_core_s + a.blocked_s) > b.count * (b.on_core_s + b.blocked_s);
  });
  return {levels.begin(), levels.begin() + std::min(levels.size(), kMostLevels)};
}

bool counts_instructions(const Classes& classes, uint32_t thread) {
  double counted_ns = 0, all_ns = 0;
  for (const FragmentClass& of : classes.all()) {
    if (of.thread != thread || !of.is_gap) continue;
    all_ns += of.time_ns;
    counted_ns += of.work_bucket != 0 ? of.time_ns : 0;
  }
  return counted_ns > 0.9 * all_ns;
}

}  // namespace

void ThreadLane::add(const Slice& slice, const std::vector<Part>& parts) {
  SliceSum sum;
  for (const Part& part : parts) sum.add(classes_[part.class_index], part);
  sum.activity.span_s = slice.end_s - slice.start_s;
  // A library's start-up comes before the slice's other steps, and its shut-down after them.
  const double ignored_s = std::min<double>(sum.ignored_s, sum.activity.span_s);
  const bool early = slice.start_s / lane_.bin_s < lane_.first_bin + lane_.bins.size() / 2.0;
  const double start_s = slice.start_s + (early ? ignored_s : 0);
  const double end_s = slice.end_s - (early ? 0 : ignored_s);
  ignore(early ? slice.start_s : end_s, early ? start_s : slice.end_s, ignored_s);
  sum.activity.span_s -= ignored_s;
  lane_.add(start_s, end_s, sum.activity);
  for (size_t kind = 0; kind < sum.largest.size(); ++kind) {
    const auto [excess_s, place] = sum.largest[kind];
    lane_.mark(start_s, end_s, static_cast<Marked>(kind), place, excess_s);
  }
}

/// Such time counts as a wait without a baseline: MPI_Finalize is where the others wait at last.
void ThreadLane::ignore(double start_s, double end_s, double ignored_s) {
  if (ignored_s <= 0) return;
  const auto time_s = static_cast<float>(ignored_s);
  lane_.add(start_s, end_s, {.span_s = time_s, .wait_s = time_s, .unknown_wait_s = time_s});
  lane_.spread(start_s, end_s,
               [&](size_t bin, double share) { ignored_s_[bin] += share * time_s; });
}

void ThreadLane::add_open_call(double start_s, double end_s, Use use) {
  if (use == Use::wait || use == Use::ignored) ignore(start_s, end_s, end_s - start_s);
}

void ThreadLane::add_looks(const std::vector<Look>& looks, Track& track) {
  std::vector<Interval> preemption;
  preemption.reserve(looks.size());
  for (const Look& look : looks) {
    preemption.push_back({look.start_s, look.end_s, look.throttled_s > 0 ? 0 : look.preempted_s});
  }
  std::vector<bool> periodic(looks.size());
  track.noise = find_pulses(preemption);
  if (track.noise) {
    for (const size_t index : std::exchange(track.noise->intervals, {})) periodic[index] = true;
  }

  std::vector<float> watched_s(lane_.bins.size());
  for (size_t i = 0; i < looks.size(); ++i) {
    const Look& look = looks[i];
    Activity seen{look};
    seen.probe_ns = look.probes * look.mean_probe_ns;
    (periodic[i] ? seen.crowded_s : seen.excess_s.of(Cause::preempted)) = look.preempted_s;
    lane_.spread(look.start_s, look.end_s, [&](size_t bin, double share) {
      lane_.bins[bin].add(seen, share);
      watched_s[bin] += share * (look.end_s - look.start_s);
    });
  }

  for (size_t i = 0; i < lane_.bins.size(); ++i) {
    Bin& bin = lane_.bins[i];
    float& preempted_s = bin.excess_s.of(Cause::preempted);
    // Time that no step covers, as on a thread that makes no calls, is known only by its witness.
    const float blind_s = watched_s[i] - bin.span_s;
    if (blind_s > 0) {
      const float asleep_s = std::min(blind_s, bin.blocked_s * blind_s / watched_s[i]);
      const float paging_s = asleep_s * ratio(bin.paging_s, bin.blocked_s);
      bin.span_s += blind_s;
      bin.wait_s += asleep_s - paging_s;
      bin.unknown_wait_s += asleep_s - paging_s;
      bin.paging_s -= paging_s;
      bin.excess_s.of(Cause::page_faults) += paging_s;
      bin.work_s += std::max(0.0F, blind_s - asleep_s - preempted_s * blind_s / watched_s[i]);
    }
    preempted_s *= std::max(0.0, 1 - ratio(ignored_s_[i], bin.span_s));
  }
}

Track ThreadLane::finish(uint32_t thread, const std::vector<Look>& looks,
                         const std::vector<FunctionSeen>& samples,
                         const std::vector<FlagRaised>& denormals) {
  // With no calls there is no speed probe either, and a busy sibling slows a core by half.
  constexpr double kLeastSlowing = 1.7, kLeastSlowingWithFlag = 1.25;
  const CoreSpeed core = classes_.core_of(thread);
  Track track{.thread = thread,
              .witnessed = !looks.empty(),
              .counts_instructions = counts_instructions(classes_, thread),
              .quiet_probe_ns = core.quiet_probe_ns,
              .sensitivity = core.sensitivity,
              .denormals = denormals};
  add_looks(looks, track);
  if (const Activity total = lane_.total(); total.measured_s + total.uneven_s < total.work_s / 4) {
    const auto slowing = find_slowing(looks, samples, kLeastSlowingWithFlag);
    const bool has_flag =
        slowing && !denormals.empty() && denormals.back().set_s > slowing->start_s / 2;
    if (has_flag || (slowing && slowing->factor >= kLeastSlowing)) add_slowing(*slowing, lane_);
  }
  track.lane = std::move(lane_);
  track.levels = largest_levels(classes_, thread);
  hear_witnesses(track, looks);
  return track;
}

}  // namespace lagline::analysis
