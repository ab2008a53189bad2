// How much slower a program's code runs when the speed probe does, learnt from two of its runs.
#pragma once

#include <array>
#include <span>

#include "analysis/derived/probed_work.h"

namespace lagline::analysis {

/// A curve of straight pieces, from the logarithm of the probe's time to that of the code's. One
/// slope would not do: a busy sibling thread may halve the code's speed, while a further slowing of
/// the probe changes nothing. Evidence moves each slope from a prior, as in a Kalman filter.
class CoreResponse {
 public:
  static constexpr size_t kPieces = 12;
  /// How much of each piece lies below some work's probe times.
  using Exposure = std::array<double, kPieces>;

  /// The same rank in the two runs.
  struct Twins {
    const ProbedRank* before;
    const ProbedRank* after;
  };

  /// The curve spans the probe's times in these ranks, and learns from changes within each.
  explicit CoreResponse(std::span<const ProbedRank* const> ranks);

  /// Learns from ranks of one launch: a change to the program tends to change them alike.
  void learn_from(std::span<const Twins> launch);

  /// In a unit of the curve's own. The rank must have work.
  double speed_of(const ProbedRank& rank) const;
  Exposure exposure_of(const ProbedRank& rank) const;
  /// How far off the time may be that the curve gives to seconds of exposure.
  double doubt_s(const Exposure& exposure_s) const;

 private:
  Exposure exposure_at(double log_probe) const;
  void observe(const Exposure& difference, double log_change, double deviation);

  double start_ = 0;
  double width_ = 0;
  Exposure slopes_{};
  std::array<Exposure, kPieces> covariance_{};
};

void add_scaled(CoreResponse::Exposure& sum, const CoreResponse::Exposure& part, double factor);

}  // namespace lagline::analysis
