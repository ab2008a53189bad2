#include "analysis/domains/samples/sample_places.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lagline::analysis {
namespace {

constexpr double kFewestSamples = 5;

/// Samples by function, within an incident and outside it.
struct SampleSplit {
  std::vector<double> inside;
  std::vector<double> outside;
  double all_inside = 0;
  double all_outside = 0;

  double share_inside(size_t function) const { return inside[function] / all_inside; }
  double share_outside(size_t function) const { return outside[function] / all_outside; }

  /// How many standard errors its share rose by.
  double rise(size_t function) const {
    const double pooled = (inside[function] + outside[function]) / (all_inside + all_outside);
    const double variance = pooled * (1 - pooled) * (1 / all_inside + 1 / all_outside);
    return variance > 0 ? (share_inside(function) - share_outside(function)) / std::sqrt(variance)
                        : 0;
  }
};

bool is_culprit_thread(const Incident& incident, uint32_t thread) {
  const std::string name = fmt::format("thread {}", thread);
  return incident.lanes.empty() || std::ranges::any_of(incident.lanes, [&](const auto& lane) {
           return lane == name || lane.starts_with(name + ' ');
         });
}

SampleSplit split_samples(const Incident& incident, const SampleHistory& history,
                          size_t functions) {
  SampleSplit split{std::vector<double>(functions), std::vector<double>(functions)};
  std::map<uint16_t, bool> culprits;
  for (const SampleHistory::Row& row : history.rows) {
    const auto [thread, is_new] = culprits.try_emplace(row.thread);
    if (is_new) thread->second = is_culprit_thread(incident, row.thread);
    if (!thread->second) continue;
    const double time_s = (row.bin + 0.5) * history.bin_s;
    const bool inside = time_s >= incident.start_s && time_s <= incident.end_s;
    (inside ? split.all_inside : split.all_outside) += row.samples;
    if (row.function < functions)
      (inside ? split.inside : split.outside)[row.function] += row.samples;
  }
  return split;
}

std::optional<size_t> grown_function(const SampleSplit& split, double least_rise) {
  if (split.all_outside < kFewestSamples) return std::nullopt;
  std::optional<size_t> grown;
  // Less than this cannot be what made an incident.
  double most_growth = 0.05;
  for (size_t function = 0; function < split.inside.size(); ++function) {
    const double growth = split.share_inside(function) - split.share_outside(function);
    if (growth > most_growth && split.inside[function] >= kFewestSamples &&
        split.rise(function) >= least_rise) {
      grown = function;
      most_growth = growth;
    }
  }
  return grown;
}

std::optional<size_t> main_function(const SampleSplit& split) {
  const auto most = std::ranges::max_element(split.inside);
  if (*most < std::max(kFewestSamples, split.all_inside / 3)) return std::nullopt;
  return most - split.inside.begin();
}

/// memcpy or a bare address says less than the program's function around it.
bool says_more_than(const Frame& frame, const Where& where) {
  constexpr std::string_view kRuntimes[] = {"libc.",    "libc-",      "libm.",     "libm-",
                                            "libmvec",  "ld-",        "[vdso]",    "libstdc++",
                                            "libgomp",  "libomp",     "libiomp",   "libgfortran",
                                            "libgcc_s", "libpthread", "liblagline"};
  const auto is_module = [&](std::string_view start) { return frame.module.starts_with(start); };
  const auto is_named = [](std::string_view name) { return name.find("+0x") == name.npos; };
  return where.function.empty() || (!frame.module.empty() && frame.function != frame.module &&
                                    std::ranges::none_of(kRuntimes, is_module) &&
                                    (is_named(frame.function) || !is_named(where.function)) &&
                                    // A kernel's label says more than the template that runs it.
                                    frame.function.find("Kokkos::") == std::string::npos);
}

void move_to(Where& where, const Frame& frame) {
  if (!says_more_than(frame, where)) return;
  where.function = frame.function;
  where.file = frame.file;
  where.line = frame.line;
}

}  // namespace

void SampleHistory::add(double time_s, uint32_t thread, uint16_t function) {
  const double bin = std::clamp<double>(time_s / bin_s, 0, UINT16_MAX);
  const Row row{static_cast<uint16_t>(bin), static_cast<uint16_t>(thread), function, 1};
  // The threads' records interleave, so a row may lie some way back.
  constexpr size_t kMostSearched = 64;
  for (size_t back = 1; back <= std::min(rows.size(), kMostSearched); ++back) {
    Row& other = rows[rows.size() - back];
    if (other.thread == row.thread && other.bin != row.bin) break;
    if (other.thread == row.thread && other.function == function && other.samples < UINT16_MAX) {
      ++other.samples;
      return;
    }
  }
  rows.push_back(row);
}

void SampleHistory::keep_functions(std::span<const uint16_t> kept) {
  for (Row& row : rows) {
    const auto found = std::ranges::find(kept, row.function);
    row.function = found != kept.end() ? found - kept.begin() : kOtherFunction;
  }
}

void place_by_samples(Incident& incident, const SampleHistory& history,
                      std::span<const HotFunction> functions) {
  // A thread that sleeps or waits is not sampled, and one that takes faults mostly not.
  const Cause cause = incident.cause;
  const bool slows_all_code = cause == Cause::preempted || cause == Cause::slow_core;
  const bool is_in_code = slows_all_code || cause == Cause::memory || cause == Cause::more_work ||
                          cause == Cause::unexplained;
  if (functions.empty() || !incident.where.call.empty() ||
      (!is_in_code && cause != Cause::page_faults)) {
    return;
  }
  const SampleSplit split = split_samples(incident, history, functions.size());
  if (split.all_inside < kFewestSamples) return;
  const std::optional<size_t> grown = slows_all_code ? std::nullopt : grown_function(split, 2);
  if (grown) {
    incident.evidence.push_back(
        fmt::format("{} had {:.0f}% of its samples, and {:.0f}% at other times",
                    functions[*grown].frame.function, 100 * split.share_inside(*grown),
                    100 * split.share_outside(*grown)));
    move_to(incident.where, functions[*grown].frame);
  } else if (const std::optional<size_t> most = main_function(split)) {
    if (is_in_code || incident.where.function.empty())
      move_to(incident.where, functions[*most].frame);
  }
}

void place_by_samples(Finding& finding, const SampleProfile& profile, size_t ranks) {
  const HotFunction* uneven = nullptr;
  double most_s = finding.lost_s / 2;
  for (const HotFunction& function : profile.functions) {
    const double beyond_s = function.spread.max_s - function.time_s / ranks;
    const double period_s = function.time_s / function.samples;
    if (beyond_s > std::max(most_s, kFewestSamples * period_s) &&
        std::ranges::count(finding.ranks, function.spread.max_rank) > 0) {
      uneven = &function;
      most_s = beyond_s;
    }
  }
  if (uneven != nullptr) move_to(finding.where, uneven->frame);
}

}  // namespace lagline::analysis
