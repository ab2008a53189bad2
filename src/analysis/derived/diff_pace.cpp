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
  /// For each look: the speed probe's time, and what the work took beyond its own quiet pace.
  std::vector<std::pair<double, double>> probes_and_excess_s;
};

/// How closely a program's time follows the speed probe's within its runs. Code that waits for
/// latencies hardly notices what slows the probe.
class Sensitivity {
 public:
  /// One rank's undisturbed looks in time order: the logarithms of the probe's and the code's time.
  void add(const std::vector<std::pair<double, double>>& looks) {
    double mean = 0;
    double code_mean = 0;
    for (const auto& [probe, code] : looks) {
      mean += probe / looks.size();
      code_mean += code / looks.size();
    }
    // Products with the look before leave the probe's own noise out.
    for (size_t i = 1; i < looks.size(); ++i, ++count_) {
      probe_ += (looks[i - 1].first - mean) * (looks[i].first - mean);
      code_ += (looks[i - 1].first - mean) * (looks[i].second - code_mean);
    }
  }

  /// 1 if the probe hardly varied, and so gave no evidence.
  double value() const {
    constexpr double kLeastVariance = 0.01 * 0.01;
    const double prior = kLeastVariance * count_;
    return std::clamp(ratio(code_ + prior, probe_ + prior, 1), 0.0, 1.0);
  }

 private:
  double probe_ = 0;
  double code_ = 0;
  size_t count_ = 0;
};

Taken taken_from(const AnalysedRun& of, const Rank& rank, uint32_t thread,
                 Sensitivity& sensitivity) {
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
  const HeatMap& map = of.result.heat_map;
  std::vector<std::pair<double, double>> looks;
  file.read(format::Stream::timeline, [&](const format::RawRecord& record) {
    if (record.type() != format::Witness::kType) return;
    const auto witness = *record.as<format::Witness>();
    if (witness.thread != thread) return;
    taken.in_all_s += 1e-9 * (witness.preempted_ns + witness.steal_ns);
    const double bin =
        ratio(1e-9 * (0.5 * witness.begin + 0.5 * witness.end + rank.to_run_ns), map.bin_s);
    if (witness.probe_milli <= 0 || bin < 0 || bin >= map.bins) return;
    const HeatCell& cell = map.at(&rank - of.result.ranks.data(), static_cast<size_t>(bin));
    if (cell.speed > 0 && !(cell.off_core > 0.05)) {
      looks.emplace_back(std::log(witness.probe_milli), -std::log(cell.speed));
      const double work_s = 1e-9 * (witness.end - witness.begin) * (1 - std::fmax(cell.wait, 0.0F));
      taken.probes_and_excess_s.emplace_back(witness.probe_milli, work_s * (1 - cell.speed));
    }
  });
  sensitivity.add(looks);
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
std::vector<Taken> taken_from_ranks(const AnalysedRun& of, Sensitivity& sensitivity) {
  // A rank's times are those of its main thread.
  std::map<std::pair<int, double>, uint32_t> threads;
  for (const Thread& thread : of.result.threads) {
    threads.try_emplace({thread.rank, thread.time.total_s()}, thread.thread);
  }
  std::vector<Taken> taken;
  taken.reserve(of.result.ranks.size());
  for (const Rank& rank : of.result.ranks) {
    taken.push_back(taken_from(of, rank, threads[{rank.rank, rank.time.total_s()}], sensitivity));
  }
  return taken;
}

/// From this time of the probe on, a core is slower than it usually was in the quicker run.
double least_slow_probe(const std::vector<Taken>& before, const std::vector<Taken>& after) {
  constexpr double kQuietQuantile = 0.25, kClearlySlower = 1.05;
  double quiet = INFINITY;
  for (const auto* run : {&before, &after}) {
    std::vector<float> probes;
    for (const Taken& taken : *run) {
      for (const auto& [probe, excess_s] : taken.probes_and_excess_s) probes.push_back(probe);
    }
    if (!probes.empty()) quiet = std::min(quiet, quantile(std::move(probes), kQuietQuantile));
  }
  return kClearlySlower * quiet;
}

/// With a reference of 0, all cores count as alike.
Pace pace_of(const AnalysedRun& of, const std::vector<Taken>& all_taken, double reference_probe_ns,
             double slow_probe) {
  std::map<LaunchAndRank, Team> teams = teams_of(of.result);
  const std::vector<size_t> stage_of = stages_of(of.result);
  std::map<size_t, Pace> steps;
  Pace pace;
  for (const Rank& rank : of.result.ranks) {
    const size_t index = &rank - of.result.ranks.data();
    const Taken& taken = all_taken[index];
    const Team& team = teams[{rank.step, rank.rank}];
    double spells_s = 0;
    for (const auto& [probe, excess_s] : taken.probes_and_excess_s)
      spells_s += probe >= slow_probe ? excess_s : 0;
    // A worker that stands for its rank may end long before the others.
    const double waiting_s = rank.time.sync_s + std::max(0.0, team.longest_s - rank.time.total_s());
    const double work_s =
        rank.time.compute_s + rank.time.asleep_s + rank.time.gpu_calls_s + waiting_s;
    // The main thread waits out what is taken from the others.
    const double waited_out_s = std::clamp(team.most_taken_s - taken.from_work_s, 0.0, waiting_s);
    const double on_core_s = work_s - taken.from_work_s - waited_out_s;
    const double busy_s = std::max(0.0, rank.time.compute_s - taken.from_work_s);
    const double speed =
        reference_probe_ns > 0 && rank.mean_probe_ns ? reference_probe_ns / *rank.mean_probe_ns : 1;
    const RankPace& own = pace.by_rank[{rank.step, rank.rank}] = {
        on_core_s + busy_s * (speed - 1), on_core_s - std::max(0.0, spells_s), rank.time.io_s};
    Pace& step = steps[stage_of[index]];
    if (work_s + rank.time.io_s >= step.work_s + step.io_s) {
      step.work_s = work_s;
      step.communication_s = rank.time.communication_s;
      step.io_s = rank.time.io_s;
    }
    step.on_core_s = std::max(step.on_core_s, on_core_s + rank.time.io_s);
    step.normal_s = std::max(step.normal_s, own.normal_s + own.io_s);
    step.steady_s = std::max(step.steady_s, own.steady_s + own.io_s);
    step.taken_s += taken.in_all_s;
    step.team_cpu_s = std::max(step.team_cpu_s, team.cpu_s);
    step.team_taken_s = std::max(step.team_taken_s, team.taken_s);
  }
  for (const auto& [number, step] : steps) {
    pace.work_s += step.work_s;
    pace.on_core_s += step.on_core_s - step.io_s;
    pace.normal_s += step.normal_s - step.io_s;
    pace.steady_s += step.steady_s - step.io_s;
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
  const double reference_ns = later_probe_ns ? probe_ns.value_or(0) : 0;
  Sensitivity sensitivity;
  const std::vector<Taken> earlier = taken_from_ranks(before, sensitivity);
  const std::vector<Taken> later = taken_from_ranks(after, sensitivity);
  const double slow_probe = least_slow_probe(earlier, later);
  return {pace_of(before, earlier, reference_ns, slow_probe),
          pace_of(after, later, reference_ns, slow_probe),
          probe_ns && later_probe_ns ? std::optional(*later_probe_ns / *probe_ns) : std::nullopt,
          sensitivity.value()};
}

}  // namespace lagline::analysis
