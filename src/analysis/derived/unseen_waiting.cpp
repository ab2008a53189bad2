#include "analysis/derived/unseen_waiting.h"

#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

bool awaits_outside(SampleState state) {
  return state == SampleState::pipe || state == SampleState::socket ||
         state == SampleState::child || state == SampleState::events ||
         state == SampleState::other_sleep;
}

/// By the host and pid of their parent.
using ChildrensCpu = std::map<std::pair<std::string_view, int>, double>;

ChildrensCpu cpu_of_sampled_children(const SampleProfile& samples) {
  ChildrensCpu cpu_s;
  for (const auto* processes : {&samples.ranks, &samples.helpers}) {
    for (const RankSamples& each : *processes) {
      if (!each.kept.empty()) cpu_s[{each.host, each.parent_pid}] += each.cpu_s;
    }
  }
  return cpu_s;
}

void add_waiting_of(const RankSamples& rank, double sampled_children_s, UnseenWaiting& sum) {
  double outside_s = 0, inside_s = 0, for_child_s = 0, brief_threads_s = 0;
  for (const KeptSample& sample : rank.kept) {
    if (sample.thread != 0 || !is_asleep(sample.state) || sample.state == SampleState::file)
      continue;
    // The account has what MPI waits for in its calls.
    (awaits_outside(sample.state) && !sample.in_call ? outside_s : inside_s) += sample.holding_s();
    if (sample.state == SampleState::child) for_child_s += sample.holding_s();
  }
  for (const UnwatchedSpan& span : rank.unwatched) brief_threads_s += span.busy_s;
  const double asleep_s = inside_s + outside_s;
  const double for_threads_s = std::min(brief_threads_s, asleep_s);
  // Children that wait for a core take longer than their CPU time. Those that mostly sleep are
  // not too brief.
  constexpr double kMostStretch = 10;
  const double stretch = std::clamp(ratio(for_child_s, rank.children_cpu_s), 1.0, kMostStretch);
  const double for_processes_s = std::clamp(stretch * (rank.children_cpu_s - sampled_children_s),
                                            0.0, asleep_s - for_threads_s);
  sum.for_brief_threads_s += for_threads_s;
  sum.for_brief_processes_s += for_processes_s;
  // Children that were sampled show what was waited for.
  sum.outside_s += std::max(0.0, outside_s - for_threads_s - for_processes_s - sampled_children_s);
}

}  // namespace

UnseenWaiting unseen_waiting(const Result& result) {
  ChildrensCpu children_s = cpu_of_sampled_children(result.samples);
  UnseenWaiting sum;
  double lives_s = 0;
  for (const RankSamples& rank : result.samples.ranks) {
    add_waiting_of(rank, children_s[{rank.host, rank.pid}], sum);
    lives_s += rank.end_s - rank.start_s;
  }
  const double side_by_side = std::max(1.0, ratio(lives_s, result.wall_s));
  return {sum.outside_s / side_by_side, sum.for_brief_threads_s / side_by_side,
          sum.for_brief_processes_s / side_by_side};
}

}  // namespace lagline::analysis
