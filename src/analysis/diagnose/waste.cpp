#include "analysis/diagnose/waste.h"

#include <numeric>
#include <set>

#include "analysis/base/cpu_list.h"
#include "analysis/base/statistics.h"
#include "analysis/diagnose/family.h"
#include "analysis/diagnose/repeats.h"
#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {
namespace {

/// A launch and a rank, or 0 and 0 without a launcher.
using FamilyKey = std::pair<int, int>;

FamilyKey family_key(const Result& result, int step, int rank) {
  return result.has_launcher ? FamilyKey(step, rank) : FamilyKey(0, 0);
}

/// The cores that each has, or its part of those that it shares with others.
std::map<FamilyKey, double> cores_by_family(const Result& result) {
  std::map<FamilyKey, std::set<std::string_view>> masks;
  for (const Thread& thread : result.threads)
    masks[family_key(result, thread.step, thread.rank)].insert(thread.affinity);
  std::map<FamilyKey, std::pair<std::string_view, Cpus>> places;
  std::map<std::tuple<int, std::string_view, int>, double> users;
  for (const Rank& rank : result.ranks) {
    const FamilyKey key = family_key(result, rank.step, rank.rank);
    const auto [own, is_new] = places.try_emplace(key, rank.host, Cpus());
    if (!is_new) continue;
    for (const std::string_view mask : masks[key]) own->second.second.merge(cpus_in(mask));
    for (const int cpu : own->second.second) ++users[{key.first, rank.host, cpu}];
  }
  std::map<FamilyKey, double> cores;
  for (const auto& [key, place] : places) {
    for (const int cpu : place.second) cores[key] += 1 / users[{key.first, place.first, cpu}];
  }
  return cores;
}

/// By launch. A family's key is its rank, or 0 without a launcher.
using Families = std::map<int, std::map<int, Family>>;

Families families_of(const Result& result, std::span<const WasteRule> rules) {
  std::map<FamilyKey, std::vector<SampledProcess>> groups;
  const auto add = [&](const RankSamples& source, const CallTree& tree) {
    if (result.has_launcher && source.rank < 0) return;
    groups[family_key(result, source.step, source.rank)].push_back(
        settled_samples(source, tree, result, rules));
  };
  for (const RankSamples& rank : result.samples.ranks) add(rank, result.samples.tree);
  for (const RankSamples& helper : result.samples.helpers) add(helper, result.samples.helper_tree);

  std::map<FamilyKey, double> cores = cores_by_family(result);
  Families families;
  for (auto& [key, processes] : groups) {
    families[key.first].try_emplace(key.second, std::move(processes), std::max(1.0, cores[key]));
  }
  return families;
}

/// Null outside the path's time.
const Moment* path_at(std::span<const Moment> path, double time_s) {
  const auto next = std::ranges::upper_bound(path, time_s, {}, &Moment::start_s);
  return next == path.begin() || time_s > path.back().end_s ? nullptr : &next[-1];
}

/// What all ranks waste alike costs the job their mean. Otherwise it costs what lay on the critical
/// path, as far as the others waited for it.
void weigh_among_ranks(WasteLoss& loss, std::span<const Moment> path, double ranks,
                       double mean_waiting_s) {
  constexpr double kStandardErrors = 2;
  std::vector<Held>& held = loss.found.held;
  std::vector<Held> on_path;
  std::map<int, double> by_rank_s;
  double squares = 0;
  for (Held& each : held) {
    const int rank = each.process->source.rank;
    const Moment* moment = path_at(path, each.sample.time_s);
    by_rank_s[rank] += each.sample.weight_s;
    squares += std::pow(each.sample.weight_s, 2);
    if (moment != nullptr && moment->rank == rank) on_path.push_back(each);
    each.sample.weight_s /= ranks;
    if (moment == nullptr) on_path.push_back(each);
  }
  const double mean_s = weight_of(held);
  const double path_s = weight_of(on_path);
  const auto is_typical = [&](const auto& each) { return each.second >= mean_s / 2; };
  const bool is_alike = std::ranges::count_if(by_rank_s, is_typical) >= kNearlyAll * ranks;
  if (is_alike && std::abs(path_s - mean_s) < kStandardErrors * std::sqrt(squares / ranks)) return;
  const double gain_s = std::min(path_s, mean_s + mean_waiting_s);
  for (Held& each : on_path) each.sample.weight_s *= ratio(gain_s, path_s);
  held = std::move(on_path);
  loss.waiting_s = std::max(0.0, gain_s - mean_s);
  loss.finding.is_in_turn = loss.waiting_s > gain_s / 4;
}

void name_who_and_when(WasteLoss& loss) {
  constexpr size_t kWasteWindows = 32;
  const Result& result = loss.found.result;
  std::map<int, double> ranks_s, threads_s;
  std::vector<double> by_window(kWasteWindows);
  const Axis windows{result.wall_s / kWasteWindows, 0, kWasteWindows};
  for (const auto& [process, sample] : loss.found.held) {
    ranks_s[std::max(process->source.rank, result.ranks.front().rank)] += sample.weight_s;
    threads_s[sample.thread] += sample.weight_s;
    by_window[windows.cell_at(sample.time_s)] += sample.weight_s;
  }
  Finding& finding = loss.finding;
  finding.ranks = named_by_weight(ranks_s);
  finding.is_in_turn = finding.is_in_turn && finding.ranks.size() > 1;
  if (result.ranks.size() == 1 && result.threads.size() > 1)
    finding.threads = named_by_weight(threads_s);
  // With few samples, any stretch is chance.
  const auto stretch = stretch_of(by_window);
  if (!stretch || loss.found.held.size() < 2 * kFewestWasteSamples) return;
  finding.start_s = windows.start_s(stretch->first);
  finding.end_s = windows.start_s(stretch->second);
}

double mean_waiting_s(const Result& result, int step) {
  double sum_s = 0, count = 0;
  for (const Rank& rank : result.ranks) {
    sum_s += rank.step == step ? rank.time.communication_s : 0;
    count += rank.step == step ? 1 : 0;
  }
  return ratio(sum_s, count);
}

Family::Gain within(Family::Gain gain, Moment when) {
  const double all_s = weight_of(gain.held);
  std::erase_if(gain.held, [&](const Held& each) {
    return each.sample.time_s < when.start_s || each.sample.time_s >= when.end_s;
  });
  gain.unbounded_s *= ratio(weight_of(gain.held), all_s, 1);
  return gain;
}

std::optional<WasteLoss> loss_of(const Result& result, const WasteRule& rule, uint8_t kind,
                                 int step, const std::map<int, Family>& families,
                                 const Paths& paths, Moment when) {
  WasteLoss loss{rule, kind, {result}, {.kind = std::string(rule.name), .step = step}};
  double most_s = 0, bounded_s = 0;
  for (const auto& [key, family] : families) {
    const Family::Gain gain = within(family.gain_without(kind, rule.needs_cores), when);
    loss.found.held.insert(loss.found.held.end(), gain.held.begin(), gain.held.end());
    for (const SampledProcess& process : family.processes()) loss.processes.push_back(&process);
    bounded_s += weight_of(gain.held);
    loss.found.unbounded_s += gain.unbounded_s;
    if (gain.unbounded_s <= most_s) continue;
    most_s = gain.unbounded_s;
    loss.found.family = family.processes();
    loss.found.cores = family.cores();
  }
  if (families.size() > 1) {
    const auto path = paths.find(step);
    weigh_among_ranks(loss, path != paths.end() ? path->second : std::span<const Moment>(),
                      families.size(), mean_waiting_s(result, step));
  }
  if (loss.found.held.size() < kFewestWasteSamples || loss.found.family.empty())
    return std::nullopt;
  // Samples may add up to a little more than the time in which they were taken.
  const double fit = std::min(1.0, result.wall_s / weight_of(loss.found.held));
  for (Held& each : loss.found.held) each.sample.weight_s *= fit;
  loss.finding.lost_s = weight_of(loss.found.held);
  loss.found.unbounded_s *= ratio(loss.finding.lost_s, bounded_s);
  loss.finding.at_most_s = loss.found.unbounded_s;
  name_who_and_when(loss);
  rule.explain(loss.found, loss.finding);
  loss.finding.lost_s = std::min(loss.finding.lost_s, result.wall_s);
  loss.finding.at_most_s = std::min(loss.finding.at_most_s, result.wall_s);
  // The others also wait for as much as the advice reaches beyond that.
  loss.waiting_s *= std::max(1.0, ratio(loss.finding.lost_s, weight_of(loss.found.held)));
  return loss;
}

/// The first thread's samples must add up to its GPU's idle time.
void fit_to_idle_time(SampledProcess& process) {
  constexpr double kLargestFit = 2;
  const GpuIdleTime& exact = process.source.gpu_idle;
  const auto is_fitted = [&](const KeptSample& sample) {
    return sample.feeds_gpu && sample.thread == 0 && sample.time_s >= exact.from_s &&
           sample.time_s <= exact.to_s;
  };
  double sampled_s = 0;
  for (const KeptSample& sample : process.samples) {
    // A thread that waits for a core is not sampled.
    if (is_fitted(sample))
      sampled_s += sample.holding_s() *
                   (is_asleep(sample.state) ? 1 : process.source.thread(0).wall_per_cpu);
  }
  const double fit = std::clamp(
      ratio(std::reduce(exact.by_window_s.begin(), exact.by_window_s.end()), sampled_s, 1),
      1 / kLargestFit, kLargestFit);
  for (KeptSample& sample : process.samples) sample.gpu_idle *= is_fitted(sample) ? fit : 1;
}

bool may_have_waste(const SampleProfile& samples) {
  const auto has_any = [](const RankSamples& process) {
    return std::ranges::any_of(process.kept, [](KeptSample each) {
      return each.waste != 0 || each.state != SampleState::running || each.feeds_gpu;
    });
  };
  return std::ranges::any_of(samples.ranks, has_any) ||
         std::ranges::any_of(samples.helpers, has_any);
}

}  // namespace

SampledProcess settled_samples(const RankSamples& source, const CallTree& tree,
                               const Result& result, std::span<const WasteRule> rules) {
  SampledProcess process{source, tree, source.kept};
  // Before the kinds look at them, and again since those may correct their weights.
  fit_to_idle_time(process);
  for (size_t i = 0; i < rules.size(); ++i) {
    if (rules[i].settle != nullptr) rules[i].settle(process, i + 1, result);
  }
  fit_to_idle_time(process);
  return process;
}

double weight_of(std::span<const Held> held) {
  double sum_s = 0;
  for (const Held& each : held) sum_s += each.sample.weight_s;
  return sum_s;
}

std::vector<int> named_by_weight(const std::map<int, double>& weights_s) {
  double most_s = 0;
  for (const auto& [id, weight_s] : weights_s) most_s = std::max(most_s, weight_s);
  std::vector<int> ids;
  for (const auto& [id, weight_s] : weights_s) {
    if (weight_s >= kNamedShare * most_s) ids.push_back(id);
  }
  return ids;
}

double WasteCase::share_of(uint8_t part) const {
  double part_s = 0;
  for (const Held& each : held) part_s += each.sample.part == part ? each.sample.weight_s : 0;
  return ratio(part_s, weight_of(held));
}

Losses with_waste(const Result& result, const Paths& paths, std::span<const WasteRule> rules) {
  Losses losses{result.incidents, result.findings};
  if (result.wall_s <= 0 || !may_have_waste(result.samples)) return losses;
  for (const auto& [step, families] : families_of(result, rules)) {
    for (size_t i = 0; i < rules.size(); ++i) {
      // What a training loop wastes has another fix than what comes before it.
      const std::optional<Loop>& loop = result.loop;
      const bool has_set_up =
          loop && loop->is_training && loop->step == step && !rules[i].spans_set_up;
      const double from_s = has_set_up ? loop->start_s : -INFINITY;
      for (const Moment when : {Moment{0, from_s, INFINITY}, Moment{0, -INFINITY, from_s}}) {
        const auto loss = when.start_s < when.end_s
                              ? loss_of(result, rules[i], i + 1, step, families, paths, when)
                              : std::nullopt;
        if (loss) losses = joined_with(std::move(losses), *loss);
      }
    }
  }
  return losses;
}

}  // namespace lagline::analysis
