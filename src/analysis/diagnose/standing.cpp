#include "analysis/diagnose/standing.h"

#include <fmt/format.h>

#include "analysis/base/wording.h"
#include "analysis/diagnose/evidence.h"
#include "analysis/diagnose/placement.h"

namespace lagline::analysis {
namespace {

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

}  // namespace

StandingFindings find_standing(Step& step) {
  return {.placement = find_bad_placement(step), .periodic = find_periodic_noise(step)};
}

}  // namespace lagline::analysis
