#include "analysis/model/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace lagline::analysis {

void Fragments::add(const Fragments& other) {
  count += other.count;
  time_s += other.time_s;
  preempted_s += other.preempted_s;
  trusted_s += other.trusted_s;
  sampled += other.sampled;
  sampled_s += other.sampled_s;
  sampled_s2 += other.sampled_s2;
  untimed += other.untimed;
}

std::optional<double> Fragments::deviation_s() const {
  if (sampled < 2) return std::nullopt;
  const double mean_s = sampled_s / sampled;
  // Then they have missed a few long fragments, which make most of the spread.
  if (2 * mean_s * count < time_s) return std::nullopt;
  return std::sqrt(std::max(0.0, sampled_s2 / sampled - mean_s * mean_s));
}

std::optional<double> Fragments::relative_deviation() const {
  const std::optional<double> spread_s = deviation_s();
  // The shortest duration that a sample can stand for.
  constexpr double kLeastS = 2e-9;
  if (!spread_s || sampled_s < kLeastS * sampled) return std::nullopt;
  return *spread_s * sampled / sampled_s;
}

std::string Frame::name() const {
  return function.empty() ? fmt::format("{}+{:#x}", module, offset) : function;
}

Where place_of_call(const Site& site) {
  if (site.path.empty()) return {};
  const Frame& frame = site.path.front();
  return {.function = frame.name(), .file = frame.file, .line = frame.line, .stack = site.path};
}

}  // namespace lagline::analysis
