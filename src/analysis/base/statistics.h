// Robust statistics.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "format/timeline_records.h"

namespace lagline::analysis {

/// 0 if there are no values.
double quantile(std::vector<float> values, double share);
inline double median(std::vector<float> values) { return quantile(std::move(values), 0.5); }
/// So that of two peers the quicker one is the reference.
double lower_median(std::vector<float> values);

struct Weighted {
  double value = 0;
  double weight = 0;
};
/// The lowest value at which this share of the weight is reached. Sorts the values.
double weighted_quantile(std::vector<Weighted>& values, double share);
inline double weighted_median(std::vector<Weighted> values) {
  return weighted_quantile(values, 0.5);
}

/// The standard deviation that the median absolute deviation implies.
double robust_deviation(std::vector<float> values);

/// The level of the quiet values among these: the median of those within `band` of the quantile
/// `anchor`. So it is not the minimum, and holds while that share of them is undisturbed.
double quiet_level(std::vector<float> values, double band, double anchor = 0.25);

/// The quotient, or `otherwise` if the divisor is not positive.
inline double ratio(double dividend, double divisor, double otherwise = 0) {
  return divisor > 0 ? dividend / divisor : otherwise;
}

/// The key of a map's largest value. There must be one.
auto heaviest(const auto& weights) {
  return std::ranges::max_element(weights, {}, [](const auto& each) { return each.second; })->first;
}

/// The indices from `first` up to `second` whose `value(index)` has the largest sum. Empty if none
/// is positive.
std::pair<size_t, size_t> richest_stretch(size_t from, size_t to, const auto& value) {
  std::pair best(from, from);
  double best_sum = 0, sum = 0;
  for (size_t index = from, start = from; index < to; ++index) {
    if (sum <= 0) start = index;
    sum = std::max(sum, 0.0) + value(index);
    if (sum <= best_sum) continue;
    best_sum = sum;
    best = {start, index + 1};
  }
  return best;
}

/// The cells that hold nearly all of the sum, unless those are nearly all cells.
std::optional<std::pair<size_t, size_t>> stretch_of(const std::vector<double>& cells);

/// Least squares with an intercept.
class Regression {
 public:
  void add(double x, double y);
  double slope() const { return ratio(covariance(), variance_x()); }
  /// The share of y's variance that x explains.
  double fit() const;

 private:
  double covariance() const { return xy_ - ratio(x_ * y_, count_); }
  double variance_x() const { return xx_ - ratio(x_ * x_, count_); }

  double count_ = 0, x_ = 0, y_ = 0, xx_ = 0, xy_ = 0, yy_ = 0;
};

/// Durations on a logarithmic scale, in steps of about 1%.
class Histogram {
 public:
  using Samples = format::List<format::Sample, format::kSamplesPerRow>;

  /// Adds `count` fragments of this mean, spread as the samples say.
  void add(double mean_ns, double count, const Samples& samples);

  /// Adds all of `other`, with its durations times 2^octaves.
  void add(const Histogram& other, double octaves);

  /// The median absolute deviation over the median. Infinite if nothing was added.
  double relative_deviation() const;

  /// Calls `visit(duration_ns, weight)` for each step that holds anything.
  void for_each(auto&& visit) const {
    for (size_t i = 0; i < weights_.size(); ++i) {
      if (weights_[i] > 0) visit(duration_at(i), weights_[i]);
    }
  }

 private:
  static constexpr int kStepsPerOctave = 64;

  double duration_at(size_t index) const;
  void add_at(int step, float weight);

  int first_step_ = 0;
  std::vector<float> weights_;
};

}  // namespace lagline::analysis
