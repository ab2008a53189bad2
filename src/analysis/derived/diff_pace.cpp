#include "analysis/derived/diff_pace.h"

#include <cmath>
#include <map>

#include "analysis/base/statistics.h"
#include "analysis/derived/stages.h"
#include "format/catalog.h"

namespace lagline::analysis {
namespace {

/// What was taken from a rank's main thread.
struct Taken {
  /// While it had work of its own, and in all.
  double from_work_s = 0;
  double in_all_s = 0;
  ProbedRank probed;
};

Taken taken_from(const AnalysedRun& of, const Rank& rank, uint32_t thread) {
  const format::ProcessFile file = of.run.open(rank.file);
  const format::Catalog catalog = format::read_catalog(file);
  Taken taken;
  double in_steps_s = 0;
  for (const format::Cell& cell : catalog.cells) {
    if (cell.id == 0 || cell.thread != thread || !format::is_step(cell.kind)) continue;
    const format::Sums& sums = catalog.totals[cell.id];
    const format::Name& name = catalog.name_of_site(cell.site);
    const bool own =
        !is_between_ranks(name.domain) && name.domain != Domain::io && name.role != Role::setup;
    taken.from_work_s += 1e-9 * (sums.gap_preempted_ns + (own ? sums.call_preempted_ns : 0));
    in_steps_s += 1e-9 * (sums.gap_preempted_ns + sums.call_preempted_ns);
  }
  ProbedWorkReader reader(catalog, thread);
  file.read(format::Stream::timeline, [&](const format::RawRecord& record) {
    reader.read(record);
    if (const auto look = record.as<format::Witness>(); look && look->thread == thread)
      taken.in_all_s += 1e-9 * (look->preempted_ns + look->steal_ns);
  });
  taken.probed = reader.finish();
  // Steal is in no step, nor is anything of a thread that makes no calls.
  const double untimed_s = std::max(0.0, taken.in_all_s - in_steps_s);
  taken.from_work_s += untimed_s * ratio(rank.time.compute_s, rank.time.total_s());
  return taken;
}

/// A rank's busy threads, while they had work.
struct Team {
  double cpu_s = 0;
  double taken_s = 0;
  /// From one of them.
  double most_taken_s = 0;
  /// For how long the busiest had work.
  double longest_s = 0;
};

std::map<LaunchAndRank, Team> teams_of(const Result& result) {
  std::map<LaunchAndRank, double> busiest_s;
  for (const Thread& thread : result.threads) {
    double& most_s = busiest_s[{thread.step, thread.rank}];
    most_s = std::max(most_s, thread.time.compute_s);
  }
  std::map<LaunchAndRank, Team> teams;
  for (const Thread& thread : result.threads) {
    const double taken_s =
        ratio(thread.time.compute_s, thread.time.total_s()) * thread.preempted_s.value_or(0);
    Team& team = teams[{thread.step, thread.rank}];
    team.cpu_s += thread.time.compute_s - taken_s;
    if (thread.time.compute_s < busiest_s[{thread.step, thread.rank}] / 2) continue;
    team.longest_s = std::max(team.longest_s, thread.time.compute_s);
    team.taken_s += thread.preempted_s.value_or(0);
    team.most_taken_s = std::max(team.most_taken_s, taken_s);
  }
  return teams;
}

/// By the index of the rank.
std::vector<Taken> taken_from_ranks(const AnalysedRun& of) {
  // A rank's times are those of its main thread.
  std::map<std::pair<int, double>, uint32_t> threads;
  for (const Thread& thread : of.result.threads) {
    threads.try_emplace({thread.rank, thread.time.total_s()}, thread.thread);
  }
  std::vector<Taken> taken;
  taken.reserve(of.result.ranks.size());
  for (const Rank& rank : of.result.ranks) {
    taken.push_back(taken_from(of, rank, threads[{rank.rank, rank.time.total_s()}]));
  }
  return taken;
}

CoreResponse response_of(const Result& before, const std::vector<Taken>& earlier,
                         const Result& after, const std::vector<Taken>& later) {
  std::vector<const ProbedRank*> all;
  for (const auto* run : {&earlier, &later}) {
    for (const Taken& taken : *run) all.push_back(&taken.probed);
  }
  CoreResponse response(all);
  const auto who = [](const Rank& rank) { return LaunchAndRank(rank.step, rank.rank); };
  if (!std::ranges::equal(before.ranks, after.ranks, {}, who, who)) return response;
  std::map<int, std::vector<CoreResponse::Twins>> launches;
  for (size_t i = 0; i < earlier.size(); ++i)
    launches[before.ranks[i].step].push_back({&earlier[i].probed, &later[i].probed});
  for (const auto& [number, launch] : launches) response.learn_from(launch);
  return response;
}

/// Compares the speed of a rank's cores with that of a reference rank's.
class CoreScale {
 public:
  /// Without a reference, all cores count as alike.
  CoreScale(const CoreResponse& response, const ProbedRank* reference) : response_(response) {
    if (reference == nullptr) return;
    speed_ = response.speed_of(*reference);
    exposure_ = response.exposure_of(*reference);
  }

  double speed_of(const ProbedRank& rank) const {
    return speed_ > 0 && !rank.empty() ? response_.speed_of(rank) / speed_ : 1;
  }

  void add_exposure(const ProbedRank& rank, double work_s, CoreResponse::Exposure& sum_s) const {
    if (speed_ == 0 || rank.empty()) return;
    add_scaled(sum_s, response_.exposure_of(rank), work_s);
    add_scaled(sum_s, exposure_, -work_s);
  }

 private:
  const CoreResponse& response_;
  double speed_ = 0;
  CoreResponse::Exposure exposure_{};
};

/// The rank that computed for longest, of those that the probe ran in.
const ProbedRank* busiest_probed(const Result& result, const std::vector<Taken>& taken) {
  const ProbedRank* busiest = nullptr;
  double most_s = 0;
  for (size_t i = 0; i < taken.size(); ++i) {
    const double busy_s = result.ranks[i].time.compute_s - taken[i].from_work_s;
    if (taken[i].probed.empty() || busy_s <= most_s) continue;
    most_s = busy_s;
    busiest = &taken[i].probed;
  }
  return busiest;
}

Pace pace_of(const AnalysedRun& of, const std::vector<Taken>& all_taken, const CoreScale& cores) {
  std::map<LaunchAndRank, Team> teams = teams_of(of.result);
  const std::vector<size_t> stage_of = stages_of(of.result);
  std::map<size_t, Pace> steps;
  Pace pace;
  for (const Rank& rank : of.result.ranks) {
    const size_t index = &rank - of.result.ranks.data();
    const Taken& taken = all_taken[index];
    const Team& team = teams[{rank.step, rank.rank}];
    // A worker that stands for its rank may end long before the others.
    const double waiting_s = rank.time.sync_s + std::max(0.0, team.longest_s - rank.time.total_s());
    const double work_s =
        rank.time.compute_s + rank.time.asleep_s + rank.time.gpu_calls_s + waiting_s;
    // The main thread waits out what is taken from the others.
    const double waited_out_s = std::clamp(team.most_taken_s - taken.from_work_s, 0.0, waiting_s);
    const double on_core_s = work_s - taken.from_work_s - waited_out_s;
    const double busy_s = std::max(0.0, rank.time.compute_s - taken.from_work_s);
    const double speed = cores.speed_of(taken.probed);
    const RankPace& own = pace.by_rank[{rank.step, rank.rank}] = {
        stage_of[index], on_core_s, on_core_s + busy_s * (speed - 1), rank.time.io_s};
    Pace& step = steps[stage_of[index]];
    if (work_s + rank.time.io_s >= step.work_s + step.io_s) {
      step.work_s = work_s;
      step.communication_s = rank.time.communication_s;
      step.io_s = rank.time.io_s;
    }
    step.on_core_s = std::max(step.on_core_s, on_core_s + rank.time.io_s);
    if (own.normal_s + own.io_s > step.normal_s) {
      step.normal_s = own.normal_s + own.io_s;
      step.exposure_s = {};
      cores.add_exposure(taken.probed, busy_s * speed, step.exposure_s);
    }
    step.taken_s += taken.in_all_s;
    step.team_cpu_s = std::max(step.team_cpu_s, team.cpu_s);
    step.team_taken_s = std::max(step.team_taken_s, team.taken_s);
  }
  for (const auto& [number, step] : steps) {
    pace.work_s += step.work_s;
    pace.on_core_s += step.on_core_s - step.io_s;
    pace.normal_s += step.normal_s - step.io_s;
    add_scaled(pace.exposure_s, step.exposure_s, 1);
    pace.communication_s += step.communication_s;
    pace.io_s += step.io_s;
    pace.taken_s += step.taken_s;
    pace.team_cpu_s += step.team_cpu_s;
    pace.team_taken_s += step.team_taken_s;
  }
  return pace;
}

std::optional<double> mean_probe_of(const Result& result) {
  double sum_ns = 0;
  int count = 0;
  for (const Rank& rank : result.ranks) {
    sum_ns += rank.mean_probe_ns.value_or(0);
    count += rank.mean_probe_ns ? 1 : 0;
  }
  return count > 0 ? std::optional(sum_ns / count) : std::nullopt;
}

}  // namespace

Paces paces_of(const AnalysedRun& before, const AnalysedRun& after) {
  const std::optional<double> probe_ns = mean_probe_of(before.result);
  const std::optional<double> later_probe_ns = mean_probe_of(after.result);
  const std::vector<Taken> earlier = taken_from_ranks(before), later = taken_from_ranks(after);
  const CoreResponse response = response_of(before.result, earlier, after.result, later);
  const CoreScale cores(response,
                        later_probe_ns ? busiest_probed(before.result, earlier) : nullptr);
  Paces paces{pace_of(before, earlier, cores), pace_of(after, later, cores)};
  if (probe_ns && later_probe_ns) paces.probe_ratio = *later_probe_ns / *probe_ns;
  CoreResponse::Exposure change_s = paces.after.exposure_s;
  add_scaled(change_s, paces.before.exposure_s, -1);
  paces.core_doubt_s = response.doubt_s(change_s);
  return paces;
}

}  // namespace lagline::analysis
