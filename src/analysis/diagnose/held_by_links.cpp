#include "analysis/diagnose/held_by_links.h"

#include <numeric>

#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

/// About how long the scheduler lets a busy process run.
constexpr double kTurnS = 0.004;

const Lane* main_lane_of(const Process& process) {
  const auto main = std::find_if(process.tracks.begin(), process.tracks.end(),
                                 [](const Track& track) { return track.main; });
  return main != process.tracks.end() ? &main->lane : nullptr;
}

/// By bin: for how long any rank may have been off its core at a time.
std::vector<float> absences(const Step& step) {
  // A rank that yields to a busy process loses whole turns, which its many short absences hide.
  std::vector<float> longest_s(step.bins);
  for (const Track* track : step.tracks) {
    for (size_t index = track->lane.first_bin; track->main && index < track->lane.end_bin();
         ++index) {
      const Bin& bin = track->lane.at(index);
      const double mean_s = bin.excess_s.of(Cause::preempted) / std::max(1.0F, bin.preemptions);
      const double least_s = bin.stalled_wait_s > 0.75 * bin.wait_s ? kTurnS : 0;
      longest_s[index] = std::max<double>(
          longest_s[index], std::max(mean_s, least_s) + bin.throttled_s + bin.steal_s);
    }
  }
  return longest_s;
}

/// By bin: the largest share of a rank's sampled call time that went on transfers between hosts
/// which outlasted so many turns on a core that no scheduler can have caused it.
std::vector<float> shares_held_by_links(const Step& step, const TimedCalls& timed) {
  constexpr double kTurnsForHandshake = 6;
  constexpr double kBytesPerTurn = 64 << 10;
  const std::vector<float> absence_s = absences(step);
  std::vector<float> shares(step.bins);
  for (size_t index = 0; index < step.processes.size(); ++index) {
    const Lane* main = main_lane_of(*step.processes[index]);
    if (main == nullptr) continue;
    const Lane& lane = *main;
    std::vector<double> held_s(lane.bins.size()), all_s(lane.bins.size());
    for (const TimedCall& call : timed.by_process[index]) {
      const double turns = kTurnsForHandshake + std::exp2(call.size / 2.0) / kBytesPerTurn;
      const double slow_s =
          call.far && call.transfer_s > 4 * call.usual_s ? call.transfer_s - call.usual_s : 0;
      lane.spread(call.done_s - call.duration_s, call.done_s, [&](size_t bin, double share) {
        all_s[bin] += share * call.duration_s;
        if (slow_s > turns * absence_s[lane.first_bin + bin]) held_s[bin] += share * slow_s;
      });
    }
    for (size_t bin = 0; bin < held_s.size(); ++bin) {
      float& share = shares[lane.first_bin + bin];
      share = std::max<double>(share, ratio(held_s[bin], all_s[bin]));
    }
  }
  return shares;
}

/// A bin holds few samples, so this takes in two more on either side.
double sum_around(const std::vector<double>& values, size_t bin) {
  constexpr size_t kReach = 2;
  return std::accumulate(values.begin() + (bin - std::min(bin, kReach)),
                         values.begin() + std::min(bin + kReach + 1, values.size()), 0.0);
}

/// How it went for the whole job around one bin.
struct Traffic {
  /// Time off the core for each second on it: of the worst rank, and summed.
  float most_load = 0;
  float total_load = 0;
  /// How many times their typical length the transfers between hosts took, on the worst rank.
  float slowdown = 0;
  /// The same, among the ranks whose calls were mostly such transfers.
  float leading_slowdown = 0;
};

void add_traffic(const Lane& lane, const std::vector<TimedCall>& calls, std::vector<Traffic>& job) {
  const size_t bins = lane.bins.size();
  std::vector<double> off_s(bins), span_s(bins), far_s(bins), typical_s(bins), all_s(bins);
  for (size_t bin = 0; bin < bins; ++bin) {
    off_s[bin] = lane.bins[bin].excess_s.of(Cause::preempted) + lane.bins[bin].crowded_s;
    span_s[bin] = lane.bins[bin].span_s;
  }
  for (const TimedCall& call : calls) {
    lane.spread(call.done_s - call.duration_s, call.done_s, [&](size_t bin, double share) {
      all_s[bin] += share * call.duration_s;
      if (!call.far) return;
      far_s[bin] += share * call.transfer_s;
      typical_s[bin] += share * std::max<double>(call.typical_s, kTurnS / 4);
    });
  }
  for (size_t bin = 0; bin < bins; ++bin) {
    Traffic& traffic = job[lane.first_bin + bin];
    const double off =
        std::clamp(ratio(sum_around(off_s, bin), sum_around(span_s, bin)), 0.0, 0.99);
    const auto load = static_cast<float>(off / (1 - off));
    traffic.most_load = std::max(traffic.most_load, load);
    traffic.total_load += load;
    const auto slowdown =
        static_cast<float>(ratio(sum_around(far_s, bin), sum_around(typical_s, bin)));
    traffic.slowdown = std::max(traffic.slowdown, slowdown);
    if (sum_around(far_s, bin) >= 0.5 * sum_around(all_s, bin)) {
      traffic.leading_slowdown = std::max(traffic.leading_slowdown, slowdown);
    }
  }
}

/// By bin: whether transfers between hosts took several times as long as at other times when the
/// cores were as crowded. The crowding is then not what slowed them.
std::vector<bool> slower_than_load_explains(const Step& step, const TimedCalls& timed) {
  constexpr size_t kMostCompared = 512;
  constexpr size_t kLeastCompared = 10;
  constexpr float kSameLoad = 0.7;
  constexpr float kLeastSlowdown = 3;
  std::vector<Traffic> job(step.bins);
  for (size_t index = 0; index < step.processes.size(); ++index) {
    if (const Lane* lane = main_lane_of(*step.processes[index])) {
      add_traffic(*lane, timed.by_process[index], job);
    }
  }
  std::vector<bool> slower(step.bins);
  for (size_t bin = 0; bin < step.bins; ++bin) {
    const Traffic& now = job[bin];
    if (now.leading_slowdown < kLeastSlowdown) continue;
    std::vector<float> alike;
    for (size_t other = 0; other < step.bins; other += step.bins / kMostCompared + 1) {
      const Traffic& then = job[other];
      if (then.slowdown > 0 && then.most_load >= kSameLoad * now.most_load &&
          then.total_load >= kSameLoad * now.total_load) {
        alike.push_back(then.slowdown);
      }
    }
    slower[bin] = alike.size() >= kLeastCompared &&
                  now.leading_slowdown >= kLeastSlowdown * quantile(std::move(alike), 0.3);
  }
  return slower;
}

}  // namespace

void excuse_preempted_waiting(Step& step, const TimedCalls& timed) {
  const std::vector<float> shares = shares_held_by_links(step, timed);
  const std::vector<bool> slower = slower_than_load_explains(step, timed);
  for (Track* track : step.tracks) {
    for (size_t i = 0; track->main && i < track->lane.bins.size(); ++i) {
      const size_t index = track->lane.first_bin + i;
      if (shares[index] < 0.5 && !slower[index]) continue;
      Bin& bin = track->lane.bins[i];
      float& preempted_s = bin.excess_s.of(Cause::preempted);
      const float excused_s = std::max(0.0F, std::min(preempted_s, bin.stalled_wait_s));
      preempted_s -= excused_s;
      bin.stalled_wait_s -= excused_s;
    }
  }
}

}  // namespace lagline::analysis
