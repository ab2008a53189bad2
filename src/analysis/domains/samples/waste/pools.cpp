#include "analysis/domains/samples/waste/pools.h"

#include <numeric>
#include <set>
#include <utility>

#include "analysis/base/cpu_list.h"
#include "analysis/diagnose/thresholds.h"
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

/// A time for which a thread had a task.
struct BusySpell {
  double from_s = 0;
  double to_s = 0;
  std::vector<Held> samples;
};

/// How many threads were busy at each time.
class Headcount {
 public:
  void add(double from_s, double to_s, double threads = 1) {
    steps_.emplace_back(from_s, threads);
    steps_.emplace_back(to_s, -threads);
  }

  void sum_up() {
    std::ranges::sort(steps_);
    for (size_t i = 1; i < steps_.size(); ++i) steps_[i].second += steps_[i - 1].second;
  }

  double at(double time_s) const {
    const auto next =
        std::ranges::upper_bound(steps_, time_s, {}, [](auto step) { return step.first; });
    return next == steps_.begin() ? 0 : next[-1].second;
  }

 private:
  std::vector<std::pair<double, double>> steps_;
};

bool computes(const Held& held) { return is_working(held.sample.state); }

/// Tells whether a sample lies within one function.
class TaskCode {
 public:
  explicit TaskCode(const Where& where) : where_(where) {
    const auto own = std::ranges::find(where.stack, where.function, &Frame::function);
    if (own != where.stack.end()) module_ = own->module;
  }

  bool holds(const Held& held) {
    const auto [known, is_new] = known_.try_emplace({&held.process->tree, held.sample.node});
    if (!is_new) return known->second;
    return known->second = std::ranges::any_of(stack_of(held), [&](const SeenFrame& frame) {
             return frame.function == where_.function && frame.module == module_;
           });
  }

 private:
  const Where& where_;
  std::string_view module_;
  std::map<std::pair<const CallTree*, uint32_t>, bool> known_;
};

/// A spell ends at an idle sample, or where the next is more than `most_periods` late.
std::vector<BusySpell> spells_in(const std::vector<Held>& samples, const auto& is_idle,
                                 double most_periods) {
  std::vector<BusySpell> spells;
  bool was_idle = true;
  for (const Held& each : samples) {
    const bool begins = std::exchange(was_idle, is_idle(each));
    if (was_idle) continue;
    const double time_s = each.sample.time_s, period_s = each.sample.weight_s;
    if (begins || time_s - spells.back().to_s > most_periods * period_s)
      spells.push_back({time_s - period_s / 2});
    spells.back().to_s = std::max(spells.back().to_s, time_s + period_s / 2);
    spells.back().samples.push_back(each);
  }
  return spells;
}

struct WorkerPool {
  std::vector<BusySpell> spells;
  /// For each worker, its time on a core.
  std::vector<double> work_s;
  Headcount workers;
  /// Only those that were sampled just before and after, so that they truly overlap.
  Headcount side_by_side;
  /// The other threads. While one of them works, the job may not be waiting for the pool.
  Headcount others;
};

void add_thread_to(WorkerPool& pool, const std::vector<Held>& samples, TaskCode& code) {
  constexpr double kLeastShareInCode = 0.25;
  double work_s = 0, in_code_s = 0;
  for (const Held& each : samples) {
    work_s += computes(each) ? each.sample.weight_s : 0;
    in_code_s += computes(each) && code.holds(each) ? each.sample.weight_s : 0;
  }
  const bool is_worker = in_code_s > kLeastShareInCode * work_s;
  // Sleep within a task is part of it. So is a leader's, unless it waits for the workers.
  const auto is_idle = [&](const Held& each) {
    const SampleState state = each.sample.state;
    if (computes(each) || state == SampleState::file) return false;
    if (state == SampleState::condition || state == SampleState::child) return true;
    return is_worker ? !code.holds(each)
                     : each.sample.thread != 0 ||
                           (state != SampleState::socket && state != SampleState::timer);
  };
  constexpr double kMostPeriodsLate = 2;
  for (const BusySpell& spell : spells_in(samples, is_idle, kMostPeriodsLate)) {
    if (is_worker) {
      pool.side_by_side.add(spell.samples.front().sample.time_s,
                            spell.samples.back().sample.time_s);
    } else {
      pool.others.add(spell.from_s, spell.to_s);
    }
  }
  if (!is_worker) return;
  // A worker without samples may be waiting for a core, so only a sample shows that it is idle.
  for (BusySpell& spell : spells_in(samples, is_idle, INFINITY)) {
    pool.workers.add(spell.from_s, spell.to_s);
    pool.spells.push_back(std::move(spell));
  }
  pool.work_s.push_back(work_s);
}

WorkerPool pool_in(std::span<const SampledProcess> processes, TaskCode code) {
  WorkerPool pool;
  for (const SampledProcess& process : processes) {
    std::map<uint16_t, std::vector<Held>> threads;
    for (const KeptSample& sample : process.samples)
      threads[sample.thread].push_back({&process, sample});
    for (auto& [number, samples] : threads) add_thread_to(pool, samples, code);
    for (const UnwatchedSpan& span : process.source.unwatched)
      pool.workers.add(span.from_s, span.to_s, ratio(span.busy_s, span.to_s - span.from_s));
  }
  for (Headcount* count : {&pool.workers, &pool.side_by_side, &pool.others}) count->sum_up();
  return pool;
}

double cores_of(const Result& result, std::span<const SampledProcess> processes) {
  std::set<std::string_view> masks;
  for (const Thread& thread : result.threads) masks.insert(thread.affinity);
  for (const SampledProcess& process : processes) masks.insert(process.source.affinity);
  Cpus cpus;
  for (const std::string_view mask : masks) cpus.merge(cpus_in(mask));
  return cpus.size();
}

double cpu_of_unsampled_children_s(std::span<const SampledProcess> processes) {
  double all_s = 0, sampled_s = 0;
  for (const SampledProcess& process : processes) {
    all_s = std::max(all_s, process.source.cpu_s + process.source.children_cpu_s);
    sampled_s += process.samples.empty() ? 0 : process.source.cpu_s;
  }
  return std::max(0.0, all_s - sampled_s);
}

struct Unevenness {
  /// Their weights are what sharing them would gain.
  std::vector<Held> held;
  /// For how long some workers were idle, and the most that were seen to work at once.
  double span_s = 0;
  double most_workers = 1;
};

/// Work can be shared among as many workers as were busy at some time beside it. Steps that only
/// follow each other may depend on each other.
void add_spell(const BusySpell& spell, const WorkerPool& pool, double cores, Unevenness& found) {
  constexpr size_t kShortestSpell = 4;
  if (spell.samples.size() < kShortestSpell) return;
  double workers = 1;
  for (const Held& each : spell.samples)
    workers = std::clamp(pool.side_by_side.at(each.sample.time_s), workers, std::max(cores, 1.0));
  for (Held each : spell.samples) {
    const KeptSample& sample = each.sample;
    const double busy = std::max(1.0, pool.workers.at(sample.time_s));
    // Threads that need Python's lock cannot work at the same time.
    const bool takes_turns = sample.thread != 0 && (sample.flags & SampleFlag::kHoldsGil) != 0;
    if (busy >= workers || !computes(each) || sample.waste != 0 || takes_turns ||
        pool.others.at(sample.time_s) > 0.5) {
      continue;
    }
    found.span_s += sample.weight_s / busy;
    found.most_workers = std::max(found.most_workers, workers);
    each.sample.weight_s *= 1 / busy - 1 / workers;
    found.held.push_back(each);
  }
}

void name_workers(const std::vector<Held>& held, const Result& result, Finding& finding) {
  const bool is_one_process = std::ranges::all_of(
      held, [&](const Held& each) { return each.process == held.front().process; });
  const bool are_threads = is_one_process && held.front().process->source.threads.size() > 1;
  std::map<int, double> ranks_s, threads_s;
  for (const auto& [process, sample] : held) {
    ranks_s[std::max(process->source.rank, result.ranks.front().rank)] += sample.weight_s;
    threads_s[sample.thread] += sample.weight_s;
  }
  finding.kind = are_threads ? "thread-imbalance" : "imbalance";
  finding.ranks = named_by_weight(ranks_s);
  if (are_threads) finding.threads = named_by_weight(threads_s);
  finding.is_in_turn = finding.ranks.size() > 1 || finding.threads.size() > 1;
  finding.step = held.front().process->source.step;
}

bool explains_idle_workers(const Finding& finding) {
  static const std::set<std::string_view> kinds = {
      "imbalance", "thread-imbalance", "stragglers", "dependency", "placement", "lock", "gil",
      "input"};
  return kinds.contains(finding.kind);
}

}  // namespace

std::optional<Finding> find_uneven_pool(const Result& result) {
  if (result.ranks.empty() || (result.has_launcher && result.ranks.size() > 1) ||
      !result.gpu.devices.empty() || std::ranges::any_of(result.findings, explains_idle_workers)) {
    return std::nullopt;
  }
  if (result.threads.size() + result.samples.helpers.size() < 2) return std::nullopt;
  const std::vector<WasteRule> rules = waste_rules();
  std::vector<SampledProcess> processes;
  for (const RankSamples& rank : result.samples.ranks)
    processes.push_back(settled_samples(rank, result.samples.tree, result, rules));
  for (const RankSamples& helper : result.samples.helpers)
    processes.push_back(settled_samples(helper, result.samples.helper_tree, result, rules));
  std::vector<Held> work;
  for (const SampledProcess& process : processes) {
    for (const KeptSample& sample : process.samples) {
      if (computes({&process, sample})) work.push_back({&process, sample});
    }
  }
  const Where task = place_of(work);
  if (task.function.empty()) return std::nullopt;
  const WorkerPool pool = pool_in(processes, TaskCode(task));
  // A small job beside a large one need not be one of a pool.
  const double all_s = std::reduce(pool.work_s.begin(), pool.work_s.end());
  if (pool.work_s.size() < 2 ||
      all_s - std::ranges::max(pool.work_s) < kLeastShareOfWork * all_s / 2)
    return std::nullopt;

  Unevenness found;
  const double cores = cores_of(result, processes);
  for (const BusySpell& spell : pool.spells) add_spell(spell, pool, cores, found);
  const double gain_s =
      weight_of(found.held) - cpu_of_unsampled_children_s(processes) / found.most_workers;
  constexpr double kLeastShare = 0.1;
  if (gain_s < std::max(kLeastShare * result.wall_s, 5 * least_cost_s(result.wall_s)))
    return std::nullopt;
  Finding finding{
      .lost_s = gain_s,
      .where = place_of(found.held),
      .evidence = fmt::format("up to {} workers run this code at once, but for {} some have no "
                              "task while others still work",
                              found.most_workers, seconds_text(found.span_s)),
      .advice = "Split the longest tasks, or start them first."};
  name_workers(found.held, result, finding);
  return finding;
}

}  // namespace lagline::analysis
