#include "analysis/diagnose/peers.h"

#include <fmt/format.h>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"
#include "analysis/diagnose/rare_code.h"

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

/// Whether the rank has a part in the job's main work, as a master that only hands it out has not.
bool is_worker(const Process& process, double work_s, double mean_s, uint64_t main_edge) {
  const auto runs_it = [&](const EdgeTotal& edge) { return edge.place == main_edge; };
  return work_s >= mean_s / 10 || std::any_of(process.edges.begin(), process.edges.end(), runs_it);
}

/// The part of its work without a baseline that a slower core than the job's usual one accounts
/// for.
double slow_rare_work_s(const Track& track, double peer_probe_ns) {
  double slow_s = 0;
  for (const Bin& bin : track.lane.bins) {
    const float rare_s = bin.work_s - bin.measured_s - bin.rare_sleep_s;
    if (rare_s <= 0.01 * track.lane.bin_s) continue;
    slow_s +=
        rare_s * (1 - 1 / std::max(1.0, core_slowdown(bin, peer_probe_ns, track.sensitivity)));
  }
  return slow_s;
}

double usual_probe_ns(const Step& step) {
  std::vector<float> probes;
  for (const Track* track : step.tracks) {
    if (track->quiet_probe_ns > 0 && !track->levels.empty())
      probes.push_back(track->quiet_probe_ns);
  }
  return lower_median(probes);
}

using EdgeTimes = std::map<uint64_t, double>;

uint64_t largest_of(const EdgeTimes& times) {
  const auto by_time = [](const auto& a, const auto& b) { return a.second < b.second; };
  return times.empty() ? 0 : std::max_element(times.begin(), times.end(), by_time)->first;
}

}  // namespace

void compare_with_peers(Step& step) {
  constexpr double kLeastProbeDifference = 0.05;
  constexpr double kMostSensitivity = 2.5;
  judge_rare_code(step);
  const auto levels = peer_levels(step);
  const double peer_probe_ns = usual_probe_ns(step);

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
    if (asleep_s > 0) {
      take_as_excess(*track, Cause::blocked, ratio(asleep_s, track->lane.total().measured_s),
                     sleeping_place, "its peers never sleep in this code");
    }
    const double slower = own_s / peers_s - 1;
    const double probe_slower = ratio(track->quiet_probe_ns, peer_probe_ns, 1) - 1;
    if (slower <= 0 || probe_slower < kLeastProbeDifference) continue;
    const double explained = slower <= kMostSensitivity * probe_slower ? slower : probe_slower;
    take_as_excess(*track, Cause::slow_core, explained / (1 + explained),
                   track->levels.front().place,
                   fmt::format("all along, its core is {} slower than its peers'",
                               percent_text(probe_slower)));
    track->quiet_probe_ns = peer_probe_ns;
  }
}

std::optional<Finding> find_imbalance(const Step& step) {
  struct Load {
    const Process* process;
    Activity total;
  };
  std::vector<Load> loads;
  EdgeTimes edge_times;
  const double peer_probe_ns = usual_probe_ns(step);
  double sum_s = 0;
  for (const Process* process : step.processes) {
    for (const Track& track : process->tracks) {
      if (!track.main) continue;
      Load& load = loads.emplace_back(Load{process, track.lane.total()});
      load.total.work_s += track.lasting_s - slow_rare_work_s(track, peer_probe_ns);
      sum_s += load.total.work_s;
    }
    for (const EdgeTotal& edge : process->edges) edge_times[edge.place] += edge.gaps.time_s;
  }
  const double rough_mean_s = ratio(sum_s, loads.size());
  const uint64_t main_edge = largest_of(edge_times);
  std::erase_if(loads, [&](const Load& load) {
    return !is_worker(*load.process, load.total.work_s, rough_mean_s, main_edge);
  });
  if (loads.size() < 2) return std::nullopt;

  const Load* heaviest = &loads.front();
  double mean_s = 0, mean_wait_s = 0, last_end_s = 0;
  for (const Load& load : loads) {
    if (load.total.work_s > heaviest->total.work_s) heaviest = &load;
    last_end_s = std::max(last_end_s, load.process->rank.start_s + load.process->rank.wall_s);
    mean_s += load.total.work_s / loads.size();
  }
  // Balance can save only the waiting that some ranks do and others do not.
  double least_wait_s = INFINITY;
  for (const Load& load : loads) {
    const double idle_s = last_end_s - load.process->rank.start_s - load.process->rank.wall_s;
    mean_wait_s += (load.total.wait_s + idle_s) / loads.size();
    least_wait_s = std::min(least_wait_s, load.total.wait_s + idle_s);
  }
  const double most_s = heaviest->total.work_s;
  const double others_s = (mean_s * loads.size() - most_s) / (loads.size() - 1);
  Finding finding{.kind = "imbalance",
                  .lost_s = std::min(most_s - mean_s, mean_wait_s - least_wait_s)};
  if (most_s < 1.1 * others_s || finding.lost_s < 2 * step.least_cost_s) return std::nullopt;

  for (const Load& load : loads) {
    if (load.total.work_s > (most_s + mean_s) / 2) finding.ranks.push_back(load.process->rank.rank);
  }
  EdgeTimes above_mean;
  for (const EdgeTotal& edge : heaviest->process->edges) {
    above_mean[edge.place] =
        edge.gaps.time_s - edge.gaps.preempted_s - edge_times[edge.place] / step.processes.size();
  }
  finding.where = step.places.where(largest_of(above_mean));
  finding.evidence =
      fmt::format("rank {} has {} of work and the others {} on average",
                  heaviest->process->rank.rank, seconds_text(most_s), seconds_text(others_s));
  finding.advice = "Share the work of this code more evenly among the ranks.";
  return finding;
}

}  // namespace lagline::analysis
