#include "analysis/derived/scaling.h"

#include <algorithm>

#include "analysis/base/statistics.h"

namespace lagline::analysis {

void ScalingTally::add(const Result& result) {
  if (!result.complete() || result.steps > 1) return;
  const size_t ranks = result.ranks.size(), threads = std::max<size_t>(result.setup.threads, 1);
  Sums& sums = sums_[result.program][{ranks * threads, ranks}];
  ScalingPoint& point = sums.point;
  const Account& account = result.account;
  point.ranks = ranks;
  point.threads = threads;
  ++point.runs;
  point.wall_s += result.wall_s;
  point.start_and_end_s += account.start_up_s + account.finish_s;
  point.work_s += account.work_s;
  point.transfer_s += account.transfer_s;
  for (const AccountPart& loss : account.losses) sums.losses_s[loss.name] += loss.time_s;
  sums.losses_s["small-losses"] += account.minor_s;
  sums.losses_s["unexplained-waiting"] += account.unexplained_s;
  sums.tree.add(result, &TreeChange::after_s, 1);
  sums.runs_with_stacks += result.samples.has_stacks ? 1 : 0;
}

std::vector<ScalingStudy> ScalingTally::conclude(bool is_weak) const {
  std::vector<ScalingStudy> studies;
  for (const auto& [program, sizes] : sums_) {
    const Sums& smallest = sizes.begin()->second;
    const Sums& largest = sizes.rbegin()->second;
    if (smallest.point.cores() == largest.point.cores()) continue;
    ScalingStudy& study = studies.emplace_back(ScalingStudy{program, is_weak});
    for (const auto& [size, sums] : sizes) {
      ScalingPoint& point = study.points.emplace_back(sums.point);
      double most_s = 0;
      for (const auto& [name, time_s] : sums.losses_s) {
        point.losses_s += time_s;
        if (time_s > most_s) std::tie(point.largest_loss, most_s) = std::tie(name, time_s);
      }
      for (double* time_s : {&point.wall_s, &point.start_and_end_s, &point.work_s,
                             &point.transfer_s, &point.losses_s}) {
        *time_s /= point.runs;
      }
      const ScalingPoint& first = study.points.front();
      const double growth = ratio(point.cores(), first.cores());
      const double ideal_share = is_weak ? 1 : 1 / growth;
      point.ideal_s = ideal_share * first.wall_s;
      point.efficiency = ratio(point.ideal_s, point.wall_s);
      point.inner_efficiency = ratio(ideal_share * (first.wall_s - first.start_and_end_s),
                                     point.wall_s - point.start_and_end_s, NAN);
      point.speed_up = growth * point.efficiency;
    }
    if (smallest.runs_with_stacks == 0 || largest.runs_with_stacks == 0) continue;
    const ScalingPoint& last = study.points.back();
    TreeChange tree;
    tree.add(smallest.tree, &TreeChange::before_s,
             ratio(last.ideal_s, study.points.front().wall_s) / smallest.runs_with_stacks);
    tree.add(largest.tree, &TreeChange::after_s, 1.0 / largest.runs_with_stacks);
    constexpr double kLeastShare = 0.02;
    study.limits = changed_paths(tree, kLeastShare * last.wall_s);
    std::erase_if(study.limits, [](const ChangedPath& path) { return path.change_s() < 0; });
  }
  return studies;
}

}  // namespace lagline::analysis
