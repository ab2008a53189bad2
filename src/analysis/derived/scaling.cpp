#include "analysis/derived/scaling.h"

#include <algorithm>
#include <filesystem>

#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

/// The threads of a rank that share its work, as far as it has cores for them. Those that feed a
/// GPU are not what its work is shared among.
size_t sharing_threads(const Result& result) {
  constexpr double kLeastShare = 0.25;
  if (!result.gpu.devices.empty()) return 1;
  std::map<int, std::vector<const Thread*>> teams;
  for (const Thread& thread : result.threads) teams[thread.rank].push_back(&thread);
  const auto work_s = [](const Thread* thread) { return thread->time.compute_s; };
  for (auto& [rank, team] : teams) {
    if (team.size() < 2) continue;
    // The busiest may have the serial part too, so the others are measured against the second.
    std::ranges::sort(team, std::greater(), work_s);
    std::erase_if(team, [&, second_s = work_s(team[1])](const Thread* each) {
      return work_s(each) <= kLeastShare * second_s;
    });
    double others_s = 0;
    for (size_t i = 1; i < team.size(); ++i) others_s += work_s(team[i]);
    if (!team.empty() && others_s <= kLeastShare * work_s(team[0])) team.resize(1);
  }
  size_t most = 1;
  // Threads that follow each other share nothing.
  for (const auto& [rank, team] : teams) {
    for (const Thread* thread : team) {
      const double middle_s = thread->start_s + thread->time.total_s() / 2;
      most = std::max<size_t>(most, std::ranges::count_if(team, [&](const Thread* other) {
                                return other->start_s <= middle_s &&
                                       middle_s <= other->start_s + other->time.total_s();
                              }));
    }
  }
  const std::set<size_t>& cpus = result.setup.cpus_per_rank;
  return cpus.empty() ? most : std::min(most, *cpus.rbegin());
}

/// The command may be a wrapper or an interpreter, so this is the ranks' script or executable.
std::string name_of_code(const Result& result) {
  const CallTree& tree = result.samples.tree;
  const std::vector<double> totals_s = tree.totals_s();
  std::string file = result.ranks.front().executable;
  double most_s = totals_s[0] / 10;
  // The outermost module holds all others.
  for (uint32_t node = 1; node < totals_s.size(); ++node) {
    if (tree.name_at(node) != "<module>" || totals_s[node] <= most_s) continue;
    most_s = totals_s[node];
    file = tree.text(tree.entry_at(node).file);
  }
  return file.empty() ? result.program : std::filesystem::path(file).filename().string();
}

}  // namespace

void ScalingTally::add(const Result& result) {
  if (!result.complete() || result.steps > 1) return;
  const size_t ranks = result.ranks.size(), threads = sharing_threads(result);
  Sums& sums = sums_[name_of_code(result)][{ranks * threads, ranks}];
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
      for (const auto& [name, time_s] : sums.losses_s) point.losses_s += time_s;
      if (point.losses_s > 0) point.largest_loss = heaviest(sums.losses_s);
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
