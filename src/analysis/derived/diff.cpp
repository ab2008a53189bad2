// Splits the change in wall time between the program and the machine.
#include "analysis/derived/diff.h"

#include <fmt/format.h>

#include <cmath>
#include <map>

#include "analysis/base/statistics.h"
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

/// A run as the rank with most work of its own saw it. Launches follow each other, and so add up.
struct Pace {
  /// Computing, or waiting for its threads and GPU.
  double work_s = 0;
  /// The same without preemption, and then on cores of the reference speed.
  double on_core_s = 0;
  double normal_s = 0;
  /// `on_core_s` without the slow spells that the speed probe witnessed.
  double steady_s = 0;
  double communication_s = 0;
  double io_s = 0;
  /// Summed over ranks.
  double taken_s = 0;
  /// Of the rank's `Team` that has most.
  double team_cpu_s = 0;
  double team_taken_s = 0;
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
};

/// By rank.
std::map<int, Team> teams_of(const Result& result) {
  std::map<int, double> busiest_s;
  for (const Thread& thread : result.threads) {
    busiest_s[thread.rank] = std::max(busiest_s[thread.rank], thread.time.compute_s);
  }
  std::map<int, Team> teams;
  for (const Thread& thread : result.threads) {
    const double taken_s =
        ratio(thread.time.compute_s, thread.time.total_s()) * thread.preempted_s.value_or(0);
    Team& team = teams[thread.rank];
    team.cpu_s += thread.time.compute_s - taken_s;
    if (thread.time.compute_s < busiest_s[thread.rank] / 2) continue;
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

Pace pace_of(const AnalysedRun& of, const std::vector<Taken>& all_taken,
             std::optional<double> reference_probe_ns, double slow_probe) {
  std::map<int, Team> teams = teams_of(of.result);
  std::map<int, Pace> steps;
  for (const Rank& rank : of.result.ranks) {
    const Taken& taken = all_taken[&rank - of.result.ranks.data()];
    double spells_s = 0;
    for (const auto& [probe, excess_s] : taken.probes_and_excess_s)
      spells_s += probe >= slow_probe ? excess_s : 0;
    const double work_s =
        rank.time.compute_s + rank.time.asleep_s + rank.time.gpu_calls_s + rank.time.sync_s;
    // The main thread waits out what is taken from the others.
    const double waited_out_s =
        std::clamp(teams[rank.rank].most_taken_s - taken.from_work_s, 0.0, rank.time.sync_s);
    const double on_core_s = work_s - taken.from_work_s - waited_out_s;
    const double busy_s = std::max(0.0, rank.time.compute_s - taken.from_work_s);
    const double speed =
        reference_probe_ns && rank.mean_probe_ns ? *reference_probe_ns / *rank.mean_probe_ns : 1;
    Pace& step = steps[rank.step];
    if (work_s + rank.time.io_s >= step.work_s + step.io_s) {
      step.work_s = work_s;
      step.communication_s = rank.time.communication_s;
      step.io_s = rank.time.io_s;
    }
    step.on_core_s = std::max(step.on_core_s, on_core_s + rank.time.io_s);
    step.normal_s = std::max(step.normal_s, on_core_s + rank.time.io_s + busy_s * (speed - 1));
    step.steady_s = std::max(step.steady_s, on_core_s + rank.time.io_s - std::max(0.0, spells_s));
    step.taken_s += taken.in_all_s;
  }
  Pace pace;
  for (const auto& [rank, team] : teams) {
    pace.team_cpu_s = std::max(pace.team_cpu_s, team.cpu_s);
    pace.team_taken_s = std::max(pace.team_taken_s, team.taken_s);
  }
  for (const auto& [number, step] : steps) {
    pace.work_s += step.work_s;
    pace.on_core_s += step.on_core_s - step.io_s;
    pace.normal_s += step.normal_s - step.io_s;
    pace.steady_s += step.steady_s - step.io_s;
    pace.communication_s += step.communication_s;
    pace.io_s += step.io_s;
    pace.taken_s += step.taken_s;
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

/// A change that causes take their parts of. None explains more than is left, or the opposite.
struct Remainder {
  double left_s;

  double take(double claim_s) {
    const double part_s = std::clamp(claim_s, std::min(0.0, left_s), std::max(0.0, left_s));
    left_s -= part_s;
    return part_s;
  }
};

class Comparison {
 public:
  Comparison(const AnalysedRun& before, const AnalysedRun& after)
      : before_(before.result), after_(after.result) {
    const std::optional<double> probe_ns = mean_probe_of(before_);
    const std::optional<double> later_probe_ns = mean_probe_of(after_);
    if (probe_ns && later_probe_ns) diff_.probe_ratio = *later_probe_ns / *probe_ns;
    diff_.changes = match_code({&before, 1}, {&after, 1});
    const std::vector<Taken> earlier = taken_from_ranks(before, sensitivity_),
                             later = taken_from_ranks(after, sensitivity_);
    const double slow_probe = least_slow_probe(earlier, later);
    first_ = pace_of(before, earlier, diff_.probe_ratio ? probe_ns : std::nullopt, slow_probe);
    second_ = pace_of(after, later, diff_.probe_ratio ? probe_ns : std::nullopt, slow_probe);
  }

  Diff make() {
    diff_.before_s = before_.wall_s;
    diff_.after_s = after_.wall_s;
    split_work();
    split_communication();
    split_io();
    Remainder preempted{diff_.preempted_s};
    diff_.crowding_s = preempted.take(crowding_claim_s());
    diff_.preempted_s = preempted.left_s;
    diff_.start_and_end_s = diff_.change_s() - change(&Pace::work_s) -
                            change(&Pace::communication_s) - change(&Pace::io_s);
    add_notes();
    return diff_;
  }

 private:
  double change(double Pace::*part) const { return second_.*part - first_.*part; }

  double incident_change(std::initializer_list<Cause> causes) const {
    double change_s = 0;
    for (const Cause cause : causes) {
      for (const Incident& each : after_.incidents) change_s += each.breakdown.of(cause);
      for (const Incident& each : before_.incidents) change_s -= each.breakdown.of(cause);
    }
    return change_s;
  }

  bool has_same_threads() const {
    const auto shape = [](const Result& of) {
      return std::tuple(of.ranks.size(), of.other_processes, of.setup.threads,
                        of.setup.cpus_per_rank);
    };
    return shape(before_) == shape(after_);
  }

  /// An outsider on their cores makes threads wait longer for each other too. So where the same
  /// threads share the same cores, only their work is let change that.
  double crowding_claim_s() const {
    const double change_s = after_.self_crowded_s - before_.self_crowded_s;
    if (!has_same_threads() || before_.self_crowded_s <= 0 || after_.self_crowded_s <= 0)
      return change_s;
    return before_.self_crowded_s * (ratio(second_.team_cpu_s, first_.team_cpu_s, 1) - 1);
  }

  void split_work() {
    diff_.preempted_s = change(&Pace::work_s) - change(&Pace::on_core_s);
    Remainder work{change(&Pace::on_core_s)};
    if (has_same_threads() && before_.setup.threads > 1) {
      // What their CPU time does not explain was waiting for one of them that was preempted.
      Remainder waiting{change(&Pace::on_core_s) - change(&Pace::team_cpu_s)};
      diff_.preempted_s += work.take(waiting.take(change(&Pace::team_taken_s) - diff_.preempted_s));
    }
    const double full_probe_s = change(&Pace::on_core_s) - change(&Pace::normal_s);
    const double probe_s = sensitivity_.value() * full_probe_s;
    // Whatever the fit over whole runs says, an incident has seen the code follow the probe.
    const double seen_s = Remainder{full_probe_s}.take(incident_change({Cause::slow_core}));
    const double doubted_s =
        std::max(std::abs(probe_s), std::abs(Remainder(work).take(full_probe_s)));
    // Spells are measured against each run's own pace, and so count even if they hide a change.
    const double spells_s = change(&Pace::on_core_s) - change(&Pace::steady_s);
    work.left_s -= spells_s;
    Remainder by_probe{std::abs(seen_s) > std::abs(probe_s) ? seen_s : probe_s};
    by_probe.take(spells_s);
    diff_.slow_core_s = spells_s + work.take(by_probe.left_s);
    diff_.incidents_s =
        work.take(incident_change({Cause::memory, Cause::gpu_shared, Cause::gpu_throttled}));
    // A slowdown that came and went within a run is not known to be the code's.
    diff_.no_witness_s =
        work.take(incident_change({Cause::unexplained, Cause::blocked, Cause::page_faults}));

    double passes_s = 0;
    double variance_s2 = 0;
    for (const Change& each : diff_.changes) {
      if (each.kind != Change::edge) continue;
      const Change::Side& side = each.before.count > 0 ? each.before : each.after;
      passes_s += (each.after.count - each.before.count) * ratio(side.time_s, side.count);
      variance_s2 += each.before.variance_s2 + each.after.variance_s2;
    }
    diff_.more_work_s = work.take(passes_s);
    diff_.slower_code_s = work.left_s;

    // Code follows the probe only roughly, and a thread that was preempted finds its caches cold.
    constexpr double kProbeDoubt = 0.5;
    constexpr double kPreemptionDoubt = 0.1;
    diff_.uncertainty_s =
        std::hypot(std::hypot(2 * std::sqrt(variance_s2), kRunToRunShare * first_.on_core_s),
                   kProbeDoubt * doubted_s, kPreemptionDoubt * diff_.preempted_s);
  }

  /// The most that other counts or sizes of some calls can change the time spent in them.
  double traffic_claim(auto&& counts, double before_s, double after_s) const {
    const auto total = [&](const Result& result, uint64_t Call::*part) {
      double sum = 0;
      // Calls that move no bytes may be polls, whose number follows the waiting.
      for (const Call& call : result.calls) {
        if (counts(call) && (call.bytes > 0 || call.role == Role::collective)) sum += call.*part;
      }
      return sum;
    };
    double claim_s = 0;
    for (const auto part : {&Call::count, &Call::bytes}) {
      const auto [first, second] = std::pair(total(before_, part), total(after_, part));
      const double part_s = second > first ? after_s * (1 - first / second)
                                           : before_s * (ratio(second, first, 1) - 1);
      if (part_s * (after_s - before_s) > claim_s * (after_s - before_s)) claim_s = part_s;
    }
    return claim_s;
  }

  void split_communication() {
    Remainder waiting{change(&Pace::communication_s)};
    diff_.preempted_s += waiting.take(change(&Pace::taken_s) - diff_.preempted_s);
    diff_.incidents_s += waiting.take(incident_change({Cause::network}));
    // Where ranks take turns, the waiting grows with the work that it waits for.
    const double waiting_per_work = ratio(first_.communication_s, first_.work_s);
    for (double* part_s : {&diff_.slow_core_s, &diff_.slower_code_s, &diff_.more_work_s}) {
      *part_s += waiting.take(*part_s * waiting_per_work);
    }
    const auto communicates = [](const Call& call) {
      return call.role != Role::io && is_between_ranks(call.domain);
    };
    diff_.traffic_s +=
        waiting.take(traffic_claim(communicates, first_.communication_s, second_.communication_s));
    diff_.no_witness_s += waiting.left_s;
  }

  void split_io() {
    Remainder io{change(&Pace::io_s)};
    diff_.incidents_s += io.take(incident_change({Cause::io}));
    diff_.traffic_s += io.take(traffic_claim([](const Call& call) { return call.role == Role::io; },
                                             first_.io_s, second_.io_s));
    diff_.no_witness_s += io.left_s;
  }

  void add_notes() {
    std::vector<std::string>& notes = diff_.notes;
    if (before_.program != after_.program) {
      notes.push_back(
          fmt::format("the commands differ: {}, then {}", before_.program, after_.program));
    }
    if (before_.ranks.size() != after_.ranks.size()) {
      notes.push_back(
          fmt::format("the runs have {} and {} ranks; that counts as the program's doing",
                      before_.ranks.size(), after_.ranks.size()));
    }
    if (before_.traced != after_.traced) {
      notes.emplace_back("only one run was traced; the tracing counts as the program's time");
    }
    if (before_.counters.empty() != after_.counters.empty()) {
      notes.emplace_back("only one run read counters; their cost counts as the program's time");
    }
    for (const auto& [name, result] :
         {std::pair("first", &before_), std::pair("second", &after_)}) {
      if (result->complete()) continue;
      notes.push_back(fmt::format("the {} run is incomplete: {}", name, result->problems.front()));
    }
    if (!diff_.probe_ratio) {
      notes.emplace_back("a run has no speed probe, so a slower core would count as slower code");
    }
  }

  const Result& before_;
  const Result& after_;
  Sensitivity sensitivity_;
  Pace first_;
  Pace second_;
  Diff diff_;
};

}  // namespace

std::string_view Diff::verdict() const {
  const double least_s = wall_uncertainty_s.value_or(kRunToRunShare * before_s);
  const double largest_s =
      std::max({std::abs(program_s()), std::abs(machine_s()), std::abs(unexplained_s())});
  const auto matters = [&](double part_s, double noise_s) {
    return std::abs(part_s) > noise_s && std::abs(part_s) > largest_s / 3;
  };
  const bool program = is_program_beyond_doubt() && matters(program_s(), 0.01 * before_s);
  const bool machine = matters(machine_s(), least_s);
  if (program || machine) return program && machine ? "both" : program ? "program" : "machine";
  return std::abs(change_s()) > std::max(least_s, uncertainty_s) ? "unexplained" : "none";
}

const Change* Diff::function_to_blame() const {
  if (verdict() != "program" && verdict() != "both") return nullptr;
  const Change* most = nullptr;
  double all_s = 0;
  const double sign = program_s() > 0 ? 1 : -1;
  for (const Change& change : changes) {
    if (change.kind != Change::function) continue;
    all_s += sign * change.change_s();
    if (most == nullptr || sign * change.change_s() > sign * most->change_s()) most = &change;
  }
  if (most == nullptr) return nullptr;
  const double least_s = std::max({most->uncertainty_s(), all_s / 2, sign * program_s() / 2});
  return sign * most->change_s() > least_s ? most : nullptr;
}

Diff split_change(const AnalysedRun& before, const AnalysedRun& after) {
  return Comparison(before, after).make();
}

}  // namespace lagline::analysis
