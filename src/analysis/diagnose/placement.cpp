#include "analysis/diagnose/placement.h"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"

namespace lagline::analysis {
namespace {

using Cpus = std::set<int>;

/// Reads a list such as "0-3,8".
Cpus cpus_in(std::string_view list) {
  constexpr int kMostCpus = 8192;
  Cpus cpus;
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

double wanting_s(const Activity& activity) {
  return std::max(0.0F, activity.span_s - activity.blocked_s);
}

/// Threads of one host, and the cores that they have between them.
struct Sharers {
  std::vector<Track*> tracks;
  /// Empty if a quota is the limit.
  std::string cpus;
  double cores = 0;
};

/// Sets of a host's threads that have too few CPUs between them, the largest first.
std::vector<Sharers> crowds_by_mask(std::vector<Track*> busy) {
  std::map<std::string, Cpus> sets;
  for (const Track* track : busy) {
    if (!sets.contains(track->affinity)) sets[track->affinity] = cpus_in(track->affinity);
  }
  std::multimap<size_t, std::string, std::greater<>> by_size;
  for (const auto& [list, cpus] : sets) by_size.emplace(cpus.size(), list);
  std::vector<Sharers> crowds;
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
std::optional<Sharers> crowd_by_quota(const std::vector<Track*>& busy, const Step& step) {
  Sharers crowd;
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

/// Moves some of a bin's preemption out of its excess.
void excuse_in(Bin& bin, double excused_s) {
  float& preempted_s = bin.excess_s.of(Cause::preempted);
  const double waiting_s = excused_s * std::min(1.0, ratio(bin.stalled_wait_s, preempted_s));
  preempted_s -= excused_s;
  bin.stalled_wait_s -= waiting_s;
  bin.usual_wait_s += waiting_s * (1 - ratio(bin.unknown_wait_s, bin.wait_s));
  bin.crowded_s += excused_s - waiting_s;
}

/// Only core time that none of the crowd got went to something else. That much stays excess, on
/// those threads that were preempted more than they usually are. Returns the core time for which
/// the crowd's threads kept each other from working: by being in the way, and by spinning
/// meanwhile.
double excuse_sharers(const Sharers& crowd, const Step& step) {
  std::vector<double> usual;
  for (const Track* track : crowd.tracks) {
    std::vector<float> shares;
    for (const Bin& bin : track->lane.bins) shares.push_back(bin.excess_s.of(Cause::preempted));
    usual.push_back(quantile(shares, 0.3));
  }
  double hindered_s = 0;
  for (size_t b = 0; b < step.bins; ++b) {
    double wanted_s = 0, got_s = 0, above_s = 0, spun_s = 0;
    for (size_t i = 0; i < crowd.tracks.size(); ++i) {
      const Bin& bin = crowd.tracks[i]->lane.at(b);
      wanted_s += wanting_s(bin);
      got_s += wanting_s(bin) - bin.excess_s.of(Cause::preempted);
      above_s += std::max(0.0, bin.excess_s.of(Cause::preempted) - usual[i]);
      spun_s += std::max(0.0F, bin.wait_s - bin.stalled_wait_s - bin.blocked_s);
    }
    const double foreign_s = std::min(wanted_s, crowd.cores * step.bin_s) - got_s;
    const double kept = std::clamp(ratio(foreign_s, above_s), 0.0, 1.0);
    double excused_s = 0;
    for (size_t i = 0; i < crowd.tracks.size(); ++i) {
      Lane& lane = crowd.tracks[i]->lane;
      if (b < lane.first_bin || b >= lane.end_bin()) continue;
      Bin& bin = lane.bins[b - lane.first_bin];
      const double preempted_s = bin.excess_s.of(Cause::preempted);
      const double own_s = preempted_s - kept * std::max(0.0, preempted_s - usual[i]);
      excuse_in(bin, own_s);
      excused_s += own_s;
    }
    hindered_s += excused_s + std::min(spun_s, excused_s);
  }
  return hindered_s;
}

/// With a core for each thread, the job would still take as long as its busiest.
double beyond_busiest_thread_s(const Step& step) {
  double span_s = 0, most_needed_s = 0;
  for (const Track* track : step.tracks) {
    const Activity seen = track->lane.total();
    span_s = std::max<double>(span_s, seen.span_s);
    most_needed_s =
        std::max<double>(most_needed_s, seen.work_s + seen.total_excess_s() - seen.stalled_wait_s);
  }
  return span_s - most_needed_s;
}

std::string sharers_text(const Sharers& crowd) {
  const std::vector<int> ranks = ranks_of({crowd.tracks.begin(), crowd.tracks.end()});
  const size_t threads = crowd.tracks.size();
  std::string who = fmt::format("{} busy {}", threads, threads == 1 ? "thread" : "threads");
  if (ranks.size() > 1) {
    who = ranks.size() == threads ? ranks_text(ranks) : who + " of " + ranks_text(ranks);
  }
  const std::string& host = crowd.tracks.front()->rank->host;
  if (crowd.cpus.empty()) {
    return fmt::format("a cgroup's CPU quota allows about {:.1f} cores for {} on {}", crowd.cores,
                       who, host);
  }
  return fmt::format("{} share {} {} (CPU {}) on {}", who, crowd.cores,
                     crowd.cores == 1 ? "core" : "cores", crowd.cpus, host);
}

std::string advice_for(const Sharers& crowd) {
  if (crowd.cpus.empty()) {
    return "Raise the quota, or run no more threads than it has cores (OMP_NUM_THREADS).";
  }
  if (ranks_of({crowd.tracks.begin(), crowd.tracks.end()}).size() > 1) {
    return "Run fewer ranks or threads on each host, or bind each to a core of its own.";
  }
  return "Give each thread a core of its own (taskset, OMP_PLACES, the launcher's CPUs per task), "
         "or run fewer threads.";
}

}  // namespace

std::optional<Finding> find_bad_placement(Step& step) {
  double longest_s = 0;
  for (const Process* process : step.processes) {
    longest_s = std::max(longest_s, process->rank.wall_s);
  }
  std::map<std::string, std::vector<Track*>> hosts;
  for (Track* track : step.tracks) {
    // Threads that hinder each other want a core for longer than they would alone.
    const bool busy = track->witnessed && wanting_s(track->lane.total()) > 0.3 * longest_s;
    if (busy && !track->affinity.empty()) hosts[track->rank->host].push_back(track);
  }
  Finding finding{.kind = "placement"};
  std::vector<const Track*> crowded;
  size_t crowded_hosts = 0;
  for (const auto& [host, busy] : hosts) {
    const std::optional<Sharers> throttled = crowd_by_quota(busy, step);
    const size_t before = crowded.size();
    for (const Sharers& crowd : throttled ? std::vector{*throttled} : crowds_by_mask(busy)) {
      const double hindered_s = excuse_sharers(crowd, step);
      if (hindered_s < step.least_cost_s) continue;
      crowded.insert(crowded.end(), crowd.tracks.begin(), crowd.tracks.end());
      const double lost_s = hindered_s / std::max(1.0, crowd.cores);
      if (lost_s <= finding.lost_s) continue;
      finding.lost_s = lost_s;
      finding.evidence = sharers_text(crowd);
      finding.advice = advice_for(crowd);
    }
    crowded_hosts += crowded.size() > before ? 1 : 0;
  }
  if (crowded.empty()) return std::nullopt;
  finding.lost_s = std::min(finding.lost_s, beyond_busiest_thread_s(step));
  if (finding.lost_s < step.least_cost_s) return std::nullopt;
  if (crowded_hosts > 1) {
    finding.evidence += fmt::format("; {} hosts are crowded", count_text(crowded_hosts));
  }
  finding.ranks = ranks_of(crowded);
  return finding;
}

}  // namespace lagline::analysis
