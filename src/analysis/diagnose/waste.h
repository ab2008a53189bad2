// Time that the program wastes by its own doing, as its samples show it. The domains say which
// samples are waste and what to do about it. Here is what it costs the job.
#pragma once

#include <span>

#include "analysis/diagnose/account.h"

namespace lagline::analysis {

/// One process's samples, whose weights and marks a rule may still correct.
struct SampledProcess {
  const RankSamples& source;
  const CallTree& tree;
  std::vector<KeptSample> samples;
};

/// A sample, with the seconds of the job that it cost as its weight.
struct Held {
  const SampledProcess* process = nullptr;
  KeptSample sample;
};

double weight_of(std::span<const Held> held);
/// The ranks or threads that have a large part of it, in order.
std::vector<int> named_by_weight(const std::map<int, double>& weights_s);

/// One kind of waste in one launch.
struct WasteCase {
  const Result& result;
  std::vector<Held> held;
  /// Those of the rank that loses most, with its helpers.
  std::span<const SampledProcess> family;
  /// How many cores they have, and the gain if that were no limit.
  double cores = 1;
  double unbounded_s = 0;

  double share_of(uint8_t part) const;
};

struct WasteRule {
  std::string_view name;
  /// A finding needs both: of the run, and in seconds.
  double least_share = 0.05;
  double least_s = 0.15;
  /// It is waiting, and the fix has threads work at the same time. That takes idle cores.
  bool needs_cores = false;
  /// It is start-up: told of by `at_most_s`, even if little of it can be gained.
  bool is_start_up = false;
  /// Its time before a training loop's steps and within them is of one piece.
  bool spans_set_up = false;
  /// Where it comes and goes, it is an incident with this cause.
  std::optional<Cause> cause = {};
  /// Corrects the samples by what else is known. `kind` is this rule's `KeptSample::waste`.
  void (*settle)(SampledProcess&, uint8_t kind, const Result&) = nullptr;
  /// Gives the finding its place and its words. It may lower the gain to what its advice reaches.
  void (*explain)(const WasteCase&, Finding&) = nullptr;
};

SampledProcess settled_samples(const RankSamples& source, const CallTree& tree,
                               const Result& result, std::span<const WasteRule> rules);

struct Losses {
  std::vector<Incident> incidents;
  std::vector<Finding> findings;
  /// As in `Result`.
  std::optional<Finding> start_up = {};
};

/// The result's losses and its waste, with no second in two of them. `rules[i]` is for the samples
/// whose `waste` is i + 1.
Losses with_waste(const Result& result, const Paths& paths, std::span<const WasteRule> rules);

}  // namespace lagline::analysis
