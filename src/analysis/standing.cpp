#include "analysis/standing.h"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "analysis/evidence.h"
#include "analysis/statistics.h"
#include "analysis/wording.h"

namespace lagline::analysis {
namespace {

using CpuSet = std::set<int>;

/// Reads a list such as "0-3,8".
CpuSet cpus_of(std::string_view list) {
  constexpr int kMostCpus = 8192;
  CpuSet cpus;
  const char* end = list.data() + list.size();
  for (const char* at = list.data(); at < end; ++at) {
    int first = 0;
    at = std::from_chars(at, end, first).ptr;
    int last = first;
    if (at < end && *at == '-') at = std::from_chars(at + 1, end, last).ptr;
    for (int cpu = std::max(first, 0); cpu <= std::min(last, kMostCpus); ++cpu) cpus.insert(cpu);
    if (at == end) break;
  }
  return cpus;
}

double runnable_s(const Activity& activity) {
  return std::max(0.0F, activity.span_s - activity.blocked_s);
}

struct Crowd {
  std::vector<Track*> tracks;
  std::string cpus;
  size_t cores = 0;
};

/// Sets of a host's threads that have too few CPUs between them, the largest first.
std::vector<Crowd> crowds_among(std::vector<Track*> busy) {
  std::map<std::string, CpuSet> sets;
  for (const Track* track : busy) {
    if (!sets.contains(track->affinity)) sets[track->affinity] = cpus_of(track->affinity);
  }
  std::multimap<size_t, std::string, std::greater<>> by_size;
  for (const auto& [list, cpus] : sets) by_size.emplace(cpus.size(), list);
  std::vector<Crowd> crowds;
  for (const auto& entry : by_size) {
    const CpuSet& cpus = sets[entry.second];
    const auto outside = [&](const Track* track) {
      const CpuSet& own = sets[track->affinity];
      return !std::includes(cpus.begin(), cpus.end(), own.begin(), own.end());
    };
    const auto inside = std::stable_partition(busy.begin(), busy.end(), outside);
    if (static_cast<size_t>(busy.end() - inside) <= cpus.size()) continue;
    crowds.push_back({{inside, busy.end()}, entry.second, cpus.size()});
    busy.erase(inside, busy.end());
  }
  return crowds;
}

/// Only core time that none of the crowd got went to something else. That much stays excess, on
/// those threads that were preempted more than they usually are. Returns the most that one thread's
/// computation lost to the others.
double excuse(const Crowd& crowd, const Step& step) {
  std::vector<double> usual, lost_s(crowd.tracks.size());
  for (const Track* track : crowd.tracks) {
    std::vector<float> shares;
    for (const Bin& bin : track->lane.bins) shares.push_back(bin.excess_s.of(Cause::preempted));
    usual.push_back(quantile(shares, 0.3));
  }
  for (size_t b = 0; b < step.bins; ++b) {
    double wanted_s = 0, got_s = 0, above_s = 0;
    for (size_t i = 0; i < crowd.tracks.size(); ++i) {
      const Bin& bin = crowd.tracks[i]->lane.at(b);
      wanted_s += runnable_s(bin);
      got_s += runnable_s(bin) - bin.excess_s.of(Cause::preempted);
      above_s += std::max(0.0, bin.excess_s.of(Cause::preempted) - usual[i]);
    }
    const double foreign_s = std::min(wanted_s, crowd.cores * step.bin_s) - got_s;
    const double kept = std::clamp(ratio(foreign_s, above_s), 0.0, 1.0);
    for (size_t i = 0; i < crowd.tracks.size(); ++i) {
      Lane& lane = crowd.tracks[i]->lane;
      if (b < lane.first_bin || b >= lane.end_bin()) continue;
      Bin& bin = lane.bins[b - lane.first_bin];
      float& preempted_s = bin.excess_s.of(Cause::preempted);
      const double excused_s = preempted_s - kept * std::max(0.0, preempted_s - usual[i]);
      const double waiting_s = excused_s * std::min(1.0, ratio(bin.stalled_wait_s, preempted_s));
      preempted_s -= excused_s;
      bin.stalled_wait_s -= waiting_s;
      bin.usual_wait_s += waiting_s * (1 - ratio(bin.unknown_wait_s, bin.wait_s));
      bin.crowded_s += excused_s - waiting_s;
      lost_s[i] += excused_s - waiting_s;
    }
  }
  return *std::max_element(lost_s.begin(), lost_s.end());
}

}  // namespace

std::optional<Finding> find_crowding(Step& step) {
  double longest_s = 0;
  for (const Process* process : step.processes)
    longest_s = std::max(longest_s, process->rank.wall_s);
  std::map<std::string, std::vector<Track*>> hosts;
  for (Track* track : step.tracks) {
    const bool busy = track->witnessed && runnable_s(track->lane.total()) > 0.4 * longest_s;
    if (busy && !track->affinity.empty()) hosts[track->rank->host].push_back(track);
  }
  Finding finding{.kind = "placement"};
  std::vector<const Track*> crowded;
  for (const auto& [host, busy] : hosts) {
    for (const Crowd& crowd : crowds_among(busy)) {
      crowded.insert(crowded.end(), crowd.tracks.begin(), crowd.tracks.end());
      const double lost_s = excuse(crowd, step);
      if (lost_s <= finding.lost_s) continue;
      finding.lost_s = lost_s;
      finding.evidence =
          fmt::format("{} busy threads share {} {} (CPU {}) on {}", crowd.tracks.size(),
                      crowd.cores, crowd.cores == 1 ? "core" : "cores", crowd.cpus, host);
    }
  }
  if (finding.lost_s < step.least_cost_s) return std::nullopt;
  finding.ranks = ranks_of(crowded);
  finding.advice = "Run fewer ranks or threads on each host, or bind each to a core of its own.";
  return finding;
}

std::vector<Finding> find_periodic_noise(const Step& step) {
  std::vector<const Track*> noisy;
  for (const Track* track : step.tracks) {
    if (track->noise) noisy.push_back(track);
  }
  std::stable_sort(noisy.begin(), noisy.end(), [](const Track* a, const Track* b) {
    return a->noise->total_s > b->noise->total_s;
  });
  std::vector<Finding> findings;
  while (!noisy.empty() && noisy.front()->noise->total_s >= step.least_cost_s) {
    const Track& worst = *noisy.front();
    const Pulses& pulses = *worst.noise;
    const auto rest = std::stable_partition(noisy.begin(), noisy.end(), [&](const Track* track) {
      return std::abs(track->noise->period_s / pulses.period_s - 1) < 0.1;
    });
    Finding finding{.kind = "periodic-noise",
                    .ranks = ranks_of({noisy.begin(), rest}),
                    .lost_s = pulses.total_s,
                    .period_s = pulses.period_s};
    noisy.erase(noisy.begin(), rest);
    finding.evidence = fmt::format("preempted for {} every {}, {} times",
                                   seconds_text(pulses.total_s / pulses.count),
                                   seconds_text(pulses.period_s), count_text(pulses.count));
    for (const std::string& remark : remarks_on(worst.lane, Cause::preempted, 0, INFINITY)) {
      finding.evidence += "; " + remark;
    }
    finding.advice = fmt::format(
        "Find the daemon or timer on {} with this period, and give it a core of its own.",
        worst.rank->host);
    findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace lagline::analysis
