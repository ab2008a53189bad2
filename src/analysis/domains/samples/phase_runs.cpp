#include "analysis/domains/samples/phase_runs.h"

#include "analysis/base/statistics.h"
#include "analysis/diagnose/thresholds.h"
#include "analysis/domains/samples/frames.h"

namespace lagline::analysis {
namespace {

/// By the key of the site before it: the phase's time between calls. Key 0 has the rest.
std::map<uint64_t, double> time_by_site(const Frame& phase, const SampleProfile& samples) {
  const CallTree& tree = samples.tree;
  std::vector<bool> is_under(tree.nodes().size());
  for (uint32_t node = 1; node < is_under.size(); ++node) {
    is_under[node] = is_under[tree.nodes()[node].parent] || tree.name_at(node) == phase.function;
  }
  std::map<uint64_t, double> times_s;
  for (const RankSamples& rank : samples.ranks) {
    for (const KeptSample& sample : rank.kept) {
      if (sample.thread != 0 || !is_under[sample.node]) continue;
      times_s[sample.in_call || is_asleep(sample.state) ? 0 : rank.calls[sample.call].site] +=
          sample.weight_s;
    }
  }
  return times_s;
}

}  // namespace

std::optional<double> runs_of(const Frame& phase, const Result& result) {
  // Calls are counted by their native path, which many of an interpreter's lines share.
  if (phase.module == kPythonModule) return std::nullopt;
  const std::map<uint64_t, double> times_s = time_by_site(phase, result.samples);
  double all_s = 0;
  for (const auto& [site, time_s] : times_s) all_s += time_s;
  const Edge* home = nullptr;
  double own_s = 0;
  for (const Edge& edge : result.edges) {
    const auto after = times_s.find(result.sites[edge.from].key);
    if (after == times_s.end() || after->second < kNearlyAll * all_s ||
        edge.gaps.time_s < after->second / 2) {
      continue;
    }
    if (home != nullptr) return std::nullopt;
    home = &edge;
    own_s = after->second;
  }
  if (home == nullptr) return std::nullopt;
  // Had it been left out of a third of the passes, their lengths would vary by more than this.
  constexpr double kMostDeviationPerShare = 0.7;
  const double share = std::min(1.0, ratio(own_s, home->gaps.time_s));
  // The passes that were timed one by one may all have missed a phase that is rare and long.
  const Fragments& gaps = home->gaps;
  if (ratio(gaps.sampled_s, gaps.sampled) < (1 - share / 2) * ratio(gaps.time_s, gaps.count))
    return std::nullopt;
  if (gaps.relative_deviation().value_or(INFINITY) > kMostDeviationPerShare * share) {
    return std::nullopt;
  }
  return ratio(home->gaps.count, home->spread.ranks);
}

}  // namespace lagline::analysis
