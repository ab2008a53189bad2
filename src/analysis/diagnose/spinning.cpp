#include "analysis/diagnose/spinning.h"

#include <fmt/format.h>

#include "analysis/base/wording.h"
#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {

Spinning charge_spinning(const Process& process, double explained_s, double least_s) {
  const double wall_s = process.rank.wall_s;
  // They work or wait for most of the run, and have a share in the work or meet the others.
  std::vector<Thread> team = process.threads;
  std::erase_if(team, [&](const Thread& each) {
    const bool sleeps_at_barrier = each.spinning_s > 0 && each.blocked_s >= each.spinning_s / 2 &&
                                   each.time.asleep_s < each.spinning_s / 2;
    return each.time.compute_s + each.spinning_s < wall_s / 2 ||
           (each.time.compute_s < kLeastShareOfWork * wall_s && !sleeps_at_barrier);
  });
  if (team.size() < 2) return {};
  std::ranges::stable_sort(team, {}, &Thread::spinning_s);
  double mean_s = 0;
  for (const Thread& thread : team) mean_s += thread.spinning_s / team.size();
  const Thread& busiest = team.front();
  const double lost_s = mean_s - busiest.spinning_s - explained_s;
  Spinning found{.unexplained_s = std::min(busiest.spinning_s, mean_s - explained_s)};
  found.unexplained_s = std::max(0.0, found.unexplained_s);
  if (lost_s < least_s) return found;

  found.finding = {
      .kind = "thread-imbalance",
      .ranks = {process.rank.rank},
      .lost_s = lost_s,
      .evidence = fmt::format("thread {} works for {}, while thread {} waits for {} of its time",
                              busiest.thread, seconds_text(busiest.time.compute_s),
                              team.back().thread, percent_text(team.back().spinning_s / wall_s)),
      .advice = "Share the work evenly among the threads.",
      .at_most_s = team.back().spinning_s - busiest.spinning_s,
      .step = process.rank.step};
  for (const Thread& thread : team) {
    if (thread.spinning_s - busiest.spinning_s < kNamedShare * lost_s) {
      found.finding->threads.push_back(static_cast<int>(thread.thread));
    }
  }
  std::ranges::sort(found.finding->threads);
  return found;
}

}  // namespace lagline::analysis
