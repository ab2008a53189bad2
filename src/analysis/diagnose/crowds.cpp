#include "analysis/diagnose/crowds.h"

#include "analysis/base/cpu_list.h"
#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

/// Sets of a host's threads that have too few CPUs between them, the largest first.
std::vector<Crowd> crowds_by_mask(std::vector<Track*> busy) {
  std::map<std::string, Cpus> sets;
  for (const Track* track : busy) {
    if (!sets.contains(track->affinity)) sets[track->affinity] = cpus_in(track->affinity);
  }
  std::multimap<size_t, std::string, std::greater<>> by_size;
  for (const auto& [list, cpus] : sets) by_size.emplace(cpus.size(), list);
  std::vector<Crowd> crowds;
  for (const auto& entry : by_size) {
    const Cpus& cpus = sets[entry.second];
    const auto outside = [&](const Track* track) {
      const Cpus& own = sets[track->affinity];
      return !std::includes(cpus.begin(), cpus.end(), own.begin(), own.end());
    };
    const auto inside = std::stable_partition(busy.begin(), busy.end(), outside);
    if (static_cast<size_t>(busy.end() - inside) <= cpus.size()) continue;
    crowds.push_back({{inside, busy.end()}, entry.second, static_cast<double>(cpus.size())});
    busy.erase(inside, busy.end());
  }
  return crowds;
}

/// The threads whose cgroup is out of quota most of the time. What they get then is the quota.
std::optional<Crowd> crowd_by_quota(const std::vector<Track*>& busy, const Step& step) {
  Crowd crowd;
  for (Track* track : busy) {
    double throttled_span_s = 0;
    for (const Bin& bin : track->lane.bins) {
      if (bin.throttled_s > 0) throttled_span_s += wanting_s(bin);
    }
    const Activity total = track->lane.total();
    if (throttled_span_s >= kAllAlongExtent * wanting_s(total) &&
        total.throttled_s >= total.excess_s.of(Cause::preempted) / 4) {
      crowd.tracks.push_back(track);
    }
  }
  if (crowd.tracks.empty()) return std::nullopt;
  std::vector<float> cores;
  for (size_t b = 0; b < step.bins; ++b) {
    double got_s = 0, throttled_s = 0;
    for (const Track* track : crowd.tracks) {
      const Bin& bin = track->lane.at(b);
      got_s += wanting_s(bin) - bin.excess_s.of(Cause::preempted);
      throttled_s += bin.throttled_s;
    }
    if (throttled_s > 0) cores.push_back(got_s / step.bin_s);
  }
  crowd.cores = median(cores);
  return crowd;
}

/// Threads that hinder each other want a core for longer than they would alone. A process that
/// lives briefly is judged by its own life.
bool is_busy(const Track& track, double longest_s) {
  constexpr double kShareOfRun = 0.3, kShareOfLife = 0.7;
  const double wanted_s = wanting_s(track.lane.total());
  return track.witnessed && !track.affinity.empty() &&
         wanted_s > std::min(kShareOfRun * longest_s, kShareOfLife * track.rank->wall_s);
}

}  // namespace

std::vector<Crowd> find_crowds(const Step& step) {
  double longest_s = 0;
  for (const Process* process : step.processes) {
    longest_s = std::max(longest_s, process->rank.wall_s);
  }
  std::map<std::string, std::vector<Track*>> hosts;
  for (const std::vector<Track*>* tracks : {&step.tracks, &step.helper_tracks}) {
    for (Track* track : *tracks) {
      if (is_busy(*track, longest_s)) hosts[track->rank->host].push_back(track);
    }
  }
  std::vector<Crowd> crowds;
  for (const auto& [host, busy] : hosts) {
    const std::optional<Crowd> throttled = crowd_by_quota(busy, step);
    for (Crowd& crowd : throttled ? std::vector{*throttled} : crowds_by_mask(busy)) {
      crowd.outsiders = std::ranges::count_if(busy, [&](const Track* track) {
        return track->rank->wall_s > longest_s / 2 && std::ranges::count(crowd.tracks, track) == 0;
      });
      crowds.push_back(std::move(crowd));
    }
  }
  return crowds;
}

}  // namespace lagline::analysis
