// Splits the change in wall time between the program and the machine.
#include "analysis/derived/diff.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "analysis/base/statistics.h"
#include "analysis/derived/diff_pace.h"

namespace lagline::analysis {
namespace {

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
      : before_(before.result), after_(after.result), paces_(paces_of(before, after)) {
    diff_.probe_ratio = paces_.probe_ratio;
    diff_.changes = match_code({&before, 1}, {&after, 1});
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
  double change(double Pace::*part) const { return paces_.after.*part - paces_.before.*part; }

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
    return before_.self_crowded_s *
           (ratio(paces_.after.team_cpu_s, paces_.before.team_cpu_s, 1) - 1);
  }

  void take_incidents(Remainder& work) {
    diff_.incidents_s += witnessed_.take(work.take(witnessed_.left_s));
    // A slowdown that came and went within a run is not known to be the code's.
    diff_.no_witness_s += unwitnessed_.take(work.take(unwitnessed_.left_s));
  }

  /// How far the rank whose own time moved most in this direction moved. The others wait for it,
  /// as in a serial phase, even if it is not the busiest.
  double most_own_change_s(double direction,
                           std::initializer_list<double RankPace::*> parts) const {
    const double sign = direction > 0 ? 1 : -1;
    std::map<size_t, double> by_stage;
    for (const auto& [who, after] : paces_.after.by_rank) {
      const auto before = paces_.before.by_rank.find(who);
      if (before == paces_.before.by_rank.end()) continue;
      double change_s = INFINITY;
      for (const auto part : parts)
        change_s = std::min(change_s, sign * (after.*part - before->second.*part));
      by_stage[after.stage] = std::max(by_stage[after.stage], change_s);
    }
    double sum_s = 0;
    for (const auto& [stage, change_s] : by_stage) sum_s += change_s;
    return sign * sum_s;
  }

  /// The part of the waiting that other ranks' own time explains, beyond `counted_s`.
  double take_awaited(Remainder& waiting, std::initializer_list<double RankPace::*> parts,
                      double counted_s) const {
    if (before_.ranks.size() != after_.ranks.size()) return 0;
    Remainder most{most_own_change_s(waiting.left_s, parts)};
    most.take(counted_s);
    return waiting.take(most.left_s);
  }

  void split_work() {
    diff_.preempted_s = change(&Pace::work_s) - change(&Pace::on_core_s);
    Remainder work{change(&Pace::on_core_s)};
    if (has_same_threads() && before_.setup.threads > 1) {
      // What their CPU time does not explain was waiting for one of them that was preempted.
      Remainder waiting{change(&Pace::on_core_s) - change(&Pace::team_cpu_s)};
      diff_.preempted_s += work.take(waiting.take(change(&Pace::team_taken_s) - diff_.preempted_s));
    }
    diff_.slow_core_s = change(&Pace::on_core_s) - change(&Pace::normal_s);
    work.left_s -= diff_.slow_core_s;
    take_incidents(work);
    split_code(work);
  }

  /// What the code that ran more or fewer times takes for that, on cores of the reference speed.
  double more_passes_s() const {
    double passes_s = 0, on_core_s = 0, normal_s = 0;
    for (const Change& each : diff_.changes) {
      if (each.kind != Change::edge) continue;
      const Change::Side& side = each.before.count > 0 ? each.before : each.after;
      passes_s += (each.after.count - each.before.count) *
                  ratio(side.time_s - side.preempted_s, side.count);
    }
    for (const auto& [who, rank] : paces_.before.by_rank) {
      on_core_s += rank.on_core_s;
      normal_s += rank.normal_s;
    }
    return passes_s * ratio(normal_s, on_core_s, 1);
  }

  /// How much the same work may differ between two runs, for causes that no witness sees.
  double noise_s() const {
    double variance_s2 = 0;
    for (const Change& each : diff_.changes) {
      if (each.kind == Change::edge)
        variance_s2 += each.before.variance_s2 + each.after.variance_s2;
    }
    // A thread that was preempted finds its caches cold.
    constexpr double kPreemptionDoubt = 0.1;
    return std::hypot(2 * std::sqrt(variance_s2), kRunToRunShare * paces_.before.on_core_s,
                      kPreemptionDoubt * diff_.preempted_s);
  }

  /// Counts are exact, and times are not. So what the counts leave is the code's speed only if
  /// the cores cannot explain it, and if it is more than the noise beside clearly other counts.
  void split_code(Remainder work) {
    const double passes_s = more_passes_s(), unseen_s = noise_s();
    const double rest_s = work.left_s - passes_s;
    diff_.uncertainty_s = std::hypot(unseen_s, paces_.core_doubt_s);
    const bool is_cores = std::abs(rest_s) <= paces_.core_doubt_s;
    if (is_cores || (std::abs(passes_s) > unseen_s && std::abs(rest_s) <= diff_.uncertainty_s)) {
      (is_cores ? diff_.slow_core_s : diff_.no_witness_s) += rest_s;
      diff_.more_work_s = passes_s;
      diff_.uncertainty_s = unseen_s;
      return;
    }
    diff_.more_work_s = work.take(passes_s);
    diff_.slower_code_s = work.left_s;
  }

  /// The most that other counts or sizes of some calls can change the time spent in them: of all
  /// together, or of each function by itself.
  double traffic_claim(auto&& counts, double before_s, double after_s) const {
    using Sides = std::array<Call, 2>;
    Sides all;
    std::map<std::string_view, Sides> by_name;
    for (const size_t side : {0, 1}) {
      for (const Call& call : (side == 0 ? before_ : after_).calls) {
        if (!counts(call)) continue;
        // Calls between ranks that move no bytes may be polls, whose number follows the waiting.
        const bool is_told =
            call.bytes > 0 || call.role == Role::collective || call.role == Role::io;
        all[side].add(is_told ? call : Call{.time_s = call.time_s});
        if (is_told) by_name[call.name][side].add(call);
      }
    }
    const auto further = [&](double one_s, double other_s) {
      return after_s > before_s ? std::max(one_s, other_s) : std::min(one_s, other_s);
    };
    const auto claim_s = [&](const Sides& calls) {
      double most_s = 0;
      for (const auto part : {&Call::count, &Call::bytes}) {
        const double first = calls[0].*part, second = calls[1].*part;
        const double share = second > first ? ratio(calls[1].time_s, all[1].time_s)
                                            : ratio(calls[0].time_s, all[0].time_s);
        most_s =
            further(most_s, share * (second > first ? after_s * (1 - first / second)
                                                    : before_s * (ratio(second, first, 1) - 1)));
      }
      return most_s;
    };
    double singly_s = 0;
    for (const auto& [name, calls] : by_name) singly_s += claim_s(calls);
    return further(claim_s(all), singly_s);
  }

  void split_communication() {
    Remainder waiting{change(&Pace::communication_s)};
    diff_.preempted_s += waiting.take(change(&Pace::taken_s) - diff_.preempted_s);
    diff_.incidents_s += waiting.take(incident_change({Cause::network}));
    const double counted_s = change(&Pace::normal_s);
    // Where ranks take turns, the waiting grows with the work that it waits for.
    const double waiting_per_work = ratio(paces_.before.communication_s, paces_.before.work_s);
    for (double* part_s : {&diff_.slow_core_s, &diff_.slower_code_s, &diff_.more_work_s}) {
      *part_s += waiting.take(*part_s * waiting_per_work);
    }
    Remainder awaited{
        take_awaited(waiting, {&RankPace::normal_s, &RankPace::on_core_s}, counted_s)};
    take_incidents(awaited);
    diff_.slower_code_s += awaited.left_s;
    awaited_io_s_ = take_awaited(waiting, {&RankPace::io_s}, change(&Pace::io_s));
    const auto communicates = [](const Call& call) {
      return call.role != Role::io && is_between_ranks(call.domain);
    };
    diff_.traffic_s += waiting.take(
        traffic_claim(communicates, paces_.before.communication_s, paces_.after.communication_s));
    diff_.no_witness_s += waiting.left_s;
  }

  void split_io() {
    Remainder io{change(&Pace::io_s) + awaited_io_s_};
    diff_.incidents_s += io.take(incident_change({Cause::io}));
    diff_.traffic_s += io.take(traffic_claim([](const Call& call) { return call.role == Role::io; },
                                             paces_.before.io_s + std::max(-awaited_io_s_, 0.0),
                                             paces_.after.io_s + std::max(awaited_io_s_, 0.0)));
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
  Paces paces_;
  /// What is left of the incidents' change that code may be slowed by.
  Remainder witnessed_{incident_change({Cause::memory, Cause::gpu_shared, Cause::gpu_throttled})};
  Remainder unwitnessed_{incident_change({Cause::unexplained, Cause::blocked, Cause::page_faults})};
  /// The change in waiting for other ranks' files.
  double awaited_io_s_ = 0;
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
