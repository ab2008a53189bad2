// Compares two sides, each of one run or several.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/derived/diff.h"

namespace lagline::analysis {
namespace {

constexpr double Diff::*kShares[] = {
    &Diff::more_work_s, &Diff::slower_code_s,   &Diff::traffic_s,
    &Diff::crowding_s,  &Diff::preempted_s,     &Diff::slow_core_s,
    &Diff::incidents_s, &Diff::start_and_end_s, &Diff::no_witness_s};
/// With fewer degrees of freedom, the runs' spread tells too little.
constexpr size_t kLeastFreedom = 2;

/// Student's t for 95% on both sides, by Fisher's expansion. From 2 degrees on it is within 3%.
double student_t(double freedom) {
  return 1.96 + (2.372 + (2.823 + 2.556 / freedom) / freedom) / freedom;
}

const AnalysedRun& middle_run(std::span<const AnalysedRun> runs) {
  std::vector<const AnalysedRun*> sorted;
  for (const AnalysedRun& run : runs) sorted.push_back(&run);
  std::ranges::sort(sorted, {}, [](const AnalysedRun* run) { return run->result.wall_s; });
  return *sorted[sorted.size() / 2];
}

/// Each run is split against one reference, and the sides' means are compared.
Diff split_of_means(std::span<const AnalysedRun> before, std::span<const AnalysedRun> after) {
  const AnalysedRun& reference = middle_run(before);
  Diff diff = split_change(reference, middle_run(after));
  if (before.size() + after.size() == 2) return diff;
  for (const auto share : kShares) diff.*share = 0;
  diff.before_s = diff.after_s = 0;
  double program_squares = 0, wall_squares = 0;
  std::vector<std::ranges::minmax_result<double>> ranges_s;
  for (const auto& [runs, sign, wall_s] :
       {std::tuple(before, -1, &diff.before_s), std::tuple(after, 1, &diff.after_s)}) {
    std::vector<Diff> splits;
    double program_s = 0;
    for (const AnalysedRun& run : runs) {
      const Diff& split = splits.emplace_back(split_change(reference, run));
      for (const auto share : kShares) diff.*share += sign * split.*share / runs.size();
      *wall_s += split.after_s / runs.size();
      program_s += split.program_s() / runs.size();
    }
    const auto [least, most] = std::ranges::minmax_element(splits, {}, &Diff::program_s);
    ranges_s.push_back({least->program_s(), most->program_s()});
    for (const Diff& split : splits) {
      program_squares += std::pow(split.program_s() - program_s, 2);
      wall_squares += std::pow(split.after_s - *wall_s, 2);
    }
  }
  diff.are_sides_apart =
      std::max(ranges_s[1].min - ranges_s[0].max, ranges_s[0].min - ranges_s[1].max) >
      kRunToRunShare * diff.before_s;
  const size_t freedom = before.size() + after.size() - 2;
  if (freedom < kLeastFreedom) return diff;
  const auto interval_s = [&](double squares) {
    return student_t(freedom) *
           std::sqrt(squares / freedom * (1.0 / before.size() + 1.0 / after.size()));
  };
  diff.uncertainty_s = interval_s(program_squares);
  diff.wall_uncertainty_s = interval_s(wall_squares);
  return diff;
}

void note_odd_runs(std::span<const AnalysedRun> runs, std::vector<std::string>& notes) {
  if (runs.size() < 2) return;
  const Result& usual = middle_run(runs).result;
  for (const auto& [run, result] : runs) {
    if (&result == &usual) continue;
    if (!result.complete()) notes.push_back(result.folder + " is incomplete");
    const std::vector<SetupDifference> odd = setup_differences(usual, result);
    if (result.program == usual.program && odd.empty()) continue;
    notes.push_back(fmt::format("{} and {} are on one side, but differ in: {}", usual.folder,
                                result.folder, odd.empty() ? "the program" : odd.front().name));
  }
}

}  // namespace

Diff compare(std::span<const AnalysedRun> before, std::span<const AnalysedRun> after) {
  Diff diff = split_of_means(before, after);
  diff.before_runs = before.size();
  diff.after_runs = after.size();
  diff.changes = match_code(before, after);
  diff.differences = setup_differences(middle_run(before).result, middle_run(after).result);
  note_odd_runs(before, diff.notes);
  note_odd_runs(after, diff.notes);

  const auto has_stacks = [](const AnalysedRun& run) { return run.result.samples.has_stacks; };
  if (!std::ranges::all_of(before, has_stacks) || !std::ranges::all_of(after, has_stacks))
    return diff;
  double samples = 0;
  for (const auto& [runs, side] :
       {std::pair(before, &TreeChange::before_s), std::pair(after, &TreeChange::after_s)}) {
    for (const AnalysedRun& run : runs) {
      diff.tree.add(run.result, side, 1.0 / runs.size());
      samples += run.result.samples.samples;
    }
  }
  // A count of samples varies by its square root, and its weight here is that of one sample.
  const double sample_s = (diff.tree.before_s + diff.tree.after_s) / std::max(samples, 1.0);
  constexpr double kLeastShare = 0.01, kLeastSamples = 5;
  diff.paths =
      changed_paths(diff.tree, std::max(kLeastShare * diff.before_s, kLeastSamples * sample_s));
  std::erase_if(diff.paths, [&](const ChangedPath& path) {
    return std::abs(path.change_s()) < 2 * std::sqrt(sample_s * (path.before_s + path.after_s));
  });
  return diff;
}

}  // namespace lagline::analysis
