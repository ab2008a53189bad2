// One launch of the job: the ranks that can wait for each other.
#pragma once

#include <set>

#include "analysis/base/statistics.h"
#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// A stretch in which a rank's transfers were slow although both sides were ready.
struct SlowTransfers {
  const Track* track = nullptr;
  double start_s = 0;
  double end_s = 0;
  /// The other side, if the calls had only one.
  std::optional<int> peer;
  double usual_s = 0;
  double taken_s = 0;
  /// If they were collectives: a key of `Step::members`.
  uint32_t context = 0;
  /// Otherwise: the other end is one of these.
  std::vector<int> suspects;
  /// The end of each slow call, weighted by its excess.
  std::vector<Weighted> ends_s;

  double excess_s() const { return taken_s - usual_s; }
  bool overlaps(const SlowTransfers& other) const {
    return other.start_s <= end_s && start_s <= other.end_s;
  }
  /// Beside a slow link, the scheduler's noise slows other transfers a little.
  bool counts_beside(const SlowTransfers& other) const {
    return excess_s() >= 0.15 * other.excess_s();
  }
};

struct Step {
  const Places& places;
  std::vector<Process*> processes;
  /// The lanes of all of them, with bins of one width.
  std::vector<Track*> tracks;
  /// Those of the processes that are no ranks. They only take cores.
  std::vector<Track*> helper_tracks;
  /// Of all the job's processes, by host.
  std::set<std::pair<std::string, int>> own_pids;
  /// By a GPU's UUID: how many of them use it.
  std::map<std::string, int> gpu_users;
  std::optional<Loop> loop;
  double bin_s = 0;
  size_t bins = 0;
  /// What an incident or a finding must cost to be worth a line.
  double least_cost_s = 0;
  /// As in `Result`. The search for bad placement sets it.
  double self_crowded_s = 0;
  std::vector<SlowTransfers> slow_transfers;
  /// By bin: the extra waiting that every rank had, and of which no witness or sample tells.
  std::vector<float> untimed_wait_s;
  /// By context: the ranks of a communicator.
  std::map<uint32_t, std::vector<int>> members;

  /// Whether the process that it is about is the job's. In a container NVML gives the host's pids,
  /// so a GPU's processes are counted too.
  bool is_of_own(const Track& track, const Remark& remark) const {
    const auto users = gpu_users.find(track.lane.uuid);
    return own_pids.contains({track.rank->host, remark.pid}) ||
           (remark.neighbours > 0 && users != gpu_users.end() && remark.neighbours < users->second);
  }

  /// All lanes of up to about 64 ranks, spread over the job.
  std::vector<const Track*> some_tracks() const {
    std::vector<const Track*> some;
    // Odd, so that it does not always meet the same place of a host.
    const size_t stride = processes.size() / 64 | 1;
    for (size_t i = 0; i < processes.size(); i += stride) {
      for (const Track& track : processes[i]->tracks) some.push_back(&track);
    }
    return some;
  }
};

/// The ranks of these tracks, sorted and each once.
inline std::vector<int> ranks_of(const std::vector<const Track*>& tracks) {
  std::vector<int> ranks;
  ranks.reserve(tracks.size());
  for (const Track* track : tracks) ranks.push_back(track->rank->rank);
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

}  // namespace lagline::analysis
