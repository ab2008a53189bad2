#include "analysis/diagnose/peers.h"

#include <fmt/format.h>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"
#include "analysis/diagnose/rare_code.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

struct PeerLevel {
  size_t lanes = 0;
  double on_core_s = 0;
  double blocked_s = 0;
};

std::unordered_map<uint64_t, PeerLevel> peer_levels(const Step& step) {
  std::unordered_map<uint64_t, std::array<std::vector<float>, 2>> seen;
  for (const Track* track : step.tracks) {
    for (const Level& level : track->levels) {
      seen[level.key][0].push_back(level.on_core_s);
      seen[level.key][1].push_back(level.blocked_s);
    }
  }
  std::unordered_map<uint64_t, PeerLevel> levels;
  for (const auto& [key, values] : seen) {
    levels[key] = {values[0].size(), lower_median(values[0]), lower_median(values[1])};
  }
  return levels;
}

/// Takes this share of each bin's measured work as excess.
void take_as_excess(Track& track, Cause cause, double share, uint64_t place, std::string remark) {
  Lane& lane = track.lane;
  for (size_t i = 0; i < lane.bins.size(); ++i) {
    Bin& bin = lane.bins[i];
    const float excess_s = std::min<float>(share * bin.measured_s, bin.work_s);
    bin.excess_s.of(cause) += excess_s;
    bin.work_s -= excess_s;
    if (cause == Cause::slow_core) {
      bin.sized_s *= 1 - share;
      bin.measured_s -= excess_s;
    }
    const double start_s = (lane.first_bin + i) * lane.bin_s;
    lane.mark(start_s, start_s + lane.bin_s,
              cause == Cause::blocked ? Marked::off_core : Marked::slow, place, excess_s);
  }
  lane.remarks.push_back({0, lane.end_bin() * lane.bin_s, cause, std::move(remark)});
}

}  // namespace

double usual_probe_ns(const std::vector<const Track*>& tracks) {
  std::vector<float> probes;
  for (const Track* track : tracks) {
    if (track->quiet_probe_ns > 0) probes.push_back(track->quiet_probe_ns);
  }
  return lower_median(probes);
}

void compare_with_peers(Step& step) {
  constexpr double kLeastProbeDifference = 0.05;
  judge_rare_code(step);
  const auto levels = peer_levels(step);
  std::vector<const Track*> working;
  std::ranges::copy_if(step.tracks, std::back_inserter(working),
                       [](const Track* track) { return !track->levels.empty(); });
  const double peer_probe_ns = usual_probe_ns(working);
  // A core that is slow all along does not show how work follows the probe. Its peers' may.
  std::vector<float> sensitivities;
  sensitivities.reserve(working.size());
  for (const Track* track : working) sensitivities.push_back(track->sensitivity);
  const double sensitivity = median(std::move(sensitivities));

  for (Track* track : step.tracks) {
    double own_s = 0, peers_s = 0, asleep_s = 0;
    uint64_t sleeping_place = 0;
    for (const Level& level : track->levels) {
      const PeerLevel& peers = levels.at(level.key);
      if (peers.lanes < 2) continue;
      own_s += level.count * level.on_core_s;
      peers_s += level.count * peers.on_core_s;
      // Where the peers sleep too, sleep is how the program passes its time.
      if (peers.blocked_s > 0.01 * peers.on_core_s || level.blocked_s < 0.05 * level.on_core_s) {
        continue;
      }
      asleep_s += level.count * level.blocked_s;
      if (sleeping_place == 0) sleeping_place = level.place;
    }
    if (peers_s <= 0) continue;
    // Rounds show what a lasting sleep cost the others.
    if (asleep_s > 0 && !step.processes.front()->exchanges.rounds) {
      take_as_excess(*track, Cause::blocked, ratio(asleep_s, track->lane.total().measured_s),
                     sleeping_place, "its peers never sleep in this code");
    }
    const double slower = own_s / peers_s - 1;
    const double probe_slower = ratio(track->quiet_probe_ns, peer_probe_ns, 1) - 1;
    if (slower <= 0 || probe_slower < kLeastProbeDifference) continue;
    const double explained =
        std::min(slower, most_core_slowdown(1 + probe_slower, sensitivity) - 1);
    take_as_excess(*track, Cause::slow_core, explained / (1 + explained),
                   track->levels.front().place,
                   fmt::format("all along, its core is {} slower than its peers'",
                               percent_text(probe_slower)));
    track->quiet_probe_ns = peer_probe_ns;
  }
}

}  // namespace lagline::analysis
