#include "analysis/derived/recurrence.h"

#include <fmt/format.h>

#include <algorithm>

namespace lagline::analysis {
namespace {

/// A program can sleep, touch new memory, write more or work more without a sign. It cannot do
/// these.
bool is_machines_doing(Cause cause) {
  return cause == Cause::preempted || cause == Cause::slow_core || cause == Cause::memory ||
         cause == Cause::network || cause == Cause::gpu_shared || cause == Cause::gpu_throttled;
}

/// `result.ranks` is sorted.
Machine machine_of(const Result& result, const GpuUse& use) {
  const auto rank =
      std::ranges::lower_bound(result.ranks, std::pair(use.step, use.rank), {},
                               [](const Rank& r) { return std::pair(r.step, r.rank); });
  return {rank != result.ranks.end() ? rank->host : "",
          use.uuid.empty() ? std::to_string(use.device) : use.uuid};
}

std::set<Machine> gpus_in(const Result& result, const Incident& incident) {
  std::set<Machine> gpus;
  for (const GpuUse& use : result.gpu.devices) {
    if (use.step == incident.step && std::ranges::binary_search(incident.ranks, use.rank) &&
        std::ranges::count(incident.lanes, fmt::format("GPU {}", use.device)) > 0) {
      gpus.insert(machine_of(result, use));
    }
  }
  return gpus;
}

std::set<Machine> hosts_where(const Result& result, auto&& is_chosen) {
  std::set<Machine> hosts;
  for (const Rank& rank : result.ranks) {
    if (is_chosen(rank)) hosts.insert({rank.host});
  }
  return hosts;
}

}  // namespace

void RecurrenceTally::add(const Result& result) {
  const std::set<Machine> hosts = hosts_where(result, [](const Rank&) { return true; });
  runs_.push_back({result.folder, result.program, result.start_unix_s, result.wall_s,
                   result.complete(), result.ranks.size(), hosts.size()});
  for (const Machine& host : hosts) ++uses_[host].runs;
  std::set<Machine> gpus;
  for (const GpuUse& use : result.gpu.devices) {
    const auto [gpu, is_new] = gpus.insert(machine_of(result, use));
    if (is_new) uses_[*gpu] = {uses_[*gpu].runs + 1, use.name};
  }
  for (const Incident& incident : result.incidents) add_incident(result, incident);
  for (const Finding& finding : result.findings) add_finding(result, finding);
}

void RecurrenceTally::charge(const std::set<Machine>& machines, Charge shared) {
  if (machines.empty()) return;
  if (shared.witnessed) {
    runs_.back().lost_s += shared.lost_s;
    shared.ranks = {};
  }
  shared.run = runs_.size() - 1;
  shared.lost_s /= machines.size();
  for (const Machine& machine : machines) {
    shared.machine = machine;
    charges_.push_back(shared);
  }
}

void RecurrenceTally::add_incident(const Result& result, const Incident& incident) {
  if (incident.cause == Cause::more_work) return;
  const auto in_step = [&](const Rank& rank) { return rank.step == incident.step; };
  const std::set<Machine> hosts = hosts_where(result, [&](const Rank& rank) {
    return in_step(rank) && std::ranges::binary_search(incident.ranks, rank.rank);
  });
  // What strikes all hosts at once, as a file system or a switch does, singles out none. One link
  // has two ends.
  const size_t one_fault = incident.cause == Cause::network ? 2 : 1;
  if (hosts.size() > one_fault && hosts.size() == hosts_where(result, in_step).size()) return;

  const std::set<Machine> gpus = gpus_in(result, incident);
  const bool of_gpus = incident.cause == Cause::gpu_shared ||
                       incident.cause == Cause::gpu_throttled ||
                       incident.cause == Cause::unexplained;
  charge(of_gpus && !gpus.empty() ? gpus : hosts,
         {.cause = std::string(name_of(incident.cause)),
          .lost_s = incident.lost_s - std::max(0.0, incident.breakdown.of(Cause::more_work)),
          .witnessed = is_machines_doing(incident.cause),
          .ranks = incident.ranks});
}

/// Other findings, such as imbalance and placement, are the program's or its user's.
void RecurrenceTally::add_finding(const Result& result, const Finding& finding) {
  const auto is_named = [&](const auto& of) {
    return std::ranges::binary_search(finding.ranks, of.rank);
  };
  Charge shared{
      .cause = finding.kind, .lost_s = finding.lost_s, .witnessed = true, .ranks = finding.ranks};
  if (finding.kind == "periodic-noise") {
    const std::set<Machine> hosts = hosts_where(result, is_named);
    if (hosts.size() == 1 || hosts.size() < runs_.back().hosts) charge(hosts, shared);
  } else if (finding.kind == "slow-gpu") {
    std::set<Machine> slow, hampered;
    for (const GpuUse& use : result.gpu.devices) {
      if (!is_named(use)) continue;
      slow.insert(machine_of(result, use));
      if (std::max(use.throttled_share, use.shared_share) > 0.5)
        hampered.insert(machine_of(result, use));
    }
    shared.witnessed = !hampered.empty();
    charge(shared.witnessed ? hampered : slow, shared);
  }
}

/// Those with no witness against the machine, less those that follow a program's ranks from one
/// machine to another: these are the program's.
std::vector<const RecurrenceTally::Charge*> RecurrenceTally::doubtful_charges() const {
  using Symptom = std::tuple<std::string_view, std::string_view, const std::vector<int>&>;
  std::map<Symptom, std::vector<const Charge*>> by_symptom;
  for (const Charge& each : charges_) {
    if (!each.witnessed)
      by_symptom[{runs_[each.run].program, each.cause, each.ranks}].push_back(&each);
  }
  std::vector<const Charge*> doubtful;
  for (const auto& [symptom, charges] : by_symptom) {
    std::set<size_t> runs;
    std::map<Machine, std::set<size_t>> runs_by_machine;
    for (const Charge* each : charges) {
      runs.insert(each->run);
      runs_by_machine[each->machine].insert(each->run);
    }
    for (const Charge* each : charges) {
      // It stays with a machine that had most of it, so one stray run clears nobody.
      if (3 * runs_by_machine[each->machine].size() > 2 * runs.size()) doubtful.push_back(each);
    }
  }
  return doubtful;
}

std::vector<Offender> RecurrenceTally::offenders_of(
    const std::vector<const Charge*>& charges) const {
  using LossByRun = std::map<size_t, double>;
  std::map<Machine, std::map<std::string, LossByRun>> losses;
  for (const Charge* each : charges) losses[each->machine][each->cause][each->run] += each->lost_s;
  std::vector<Offender> offenders;
  for (const auto& [machine, causes] : losses) {
    Offender offender{machine, uses_.at(machine).model, uses_.at(machine).runs};
    LossByRun by_run;
    for (const auto& [cause, runs] : causes) {
      CauseTally& tally = offender.causes.emplace_back(CauseTally{cause, runs.size()});
      for (const auto& [run, lost_s] : runs) {
        tally.lost_s += lost_s;
        by_run[run] += lost_s;
      }
      offender.lost_s += tally.lost_s;
    }
    for (const auto& [run, lost_s] : by_run) offender.runs.push_back(run);
    offender.worst_run =
        std::ranges::max_element(by_run, {}, &LossByRun::value_type::second)->first;
    std::ranges::stable_sort(offender.causes, std::greater(), &CauseTally::lost_s);
    offenders.push_back(std::move(offender));
  }
  // Both how often and how reliably: 9 of 10 comes before 2 of 2, and before 10 of 500.
  std::ranges::stable_sort(offenders, std::greater(), [](const Offender& offender) {
    const double runs = offender.runs.size();
    return std::pair(runs * runs / offender.runs_used, offender.lost_s);
  });
  return offenders;
}

Recurrence RecurrenceTally::conclude() const {
  Recurrence all{runs_, skipped_};
  for (const auto& [machine, use] : uses_) ++(machine.gpu.empty() ? all.hosts : all.gpus);
  for (const RunDigest& run : runs_) {
    all.wall_s += run.wall_s;
    all.lost_s += run.lost_s;
  }
  std::vector<const Charge*> witnessed;
  for (const Charge& each : charges_) {
    if (each.witnessed) witnessed.push_back(&each);
  }
  for (Offender& offender : offenders_of(witnessed)) {
    (offender.runs.size() > 1 ? all.culprits : all.culprits_once).push_back(std::move(offender));
  }
  all.suspects = offenders_of(doubtful_charges());
  std::erase_if(all.suspects, [](const Offender& offender) { return offender.runs.size() < 2; });
  return all;
}

}  // namespace lagline::analysis
