#include "analysis/base/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace lagline::analysis {

double quantile(std::vector<float> values, double share) {
  if (values.empty()) return 0;
  const double position = share * (values.size() - 1);
  const auto lower = values.begin() + static_cast<size_t>(position);
  std::nth_element(values.begin(), lower, values.end());
  if (lower + 1 == values.end()) return *lower;
  const double upper = *std::min_element(lower + 1, values.end());
  return *lower + (upper - *lower) * (position - std::floor(position));
}

double lower_median(std::vector<float> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + (values.size() - 1) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

double weighted_quantile(std::vector<Weighted>& values, double share) {
  std::erase_if(values,
                [](const Weighted& one) { return !(one.weight > 0) || std::isnan(one.value); });
  std::sort(values.begin(), values.end(),
            [](const Weighted& a, const Weighted& b) { return a.value < b.value; });
  double left = 0;
  for (const Weighted& one : values) left += share * one.weight;
  for (const Weighted& one : values) {
    left -= one.weight;
    if (left <= 0) return one.value;
  }
  return 0;
}

double robust_deviation(std::vector<float> values) {
  constexpr double kDeviationsPerMad = 1.4826;
  const double middle = median(values);
  for (float& value : values) value = std::abs(value - middle);
  return kDeviationsPerMad * median(std::move(values));
}

double quiet_level(std::vector<float> values, double band, double anchor) {
  const double low = quantile(values, anchor);
  std::erase_if(values, [&](float value) { return std::abs(value - low) > band * low; });
  return values.empty() ? low : median(std::move(values));
}

std::optional<std::pair<size_t, size_t>> stretch_of(const std::vector<double>& cells) {
  constexpr double kMostOfSum = 0.9, kMostOfCells = 0.8;
  const double total = std::reduce(cells.begin(), cells.end());
  const double above = total / cells.size() / 2;
  const auto [from, to] =
      richest_stretch(0, cells.size(), [&](size_t cell) { return cells[cell] - above; });
  const double within = std::reduce(cells.begin() + from, cells.begin() + to);
  if (within < kMostOfSum * total || to - from > kMostOfCells * cells.size()) return std::nullopt;
  return std::pair(from, to);
}

void Regression::add(double x, double y) {
  count_ += 1;
  x_ += x;
  y_ += y;
  xx_ += x * x;
  xy_ += x * y;
  yy_ += y * y;
}

double Regression::fit() const {
  return ratio(covariance() * covariance(), variance_x() * (yy_ - ratio(y_ * y_, count_)));
}

double Histogram::duration_at(size_t index) const {
  return std::exp2(static_cast<double>(first_step_ + static_cast<int>(index)) / kStepsPerOctave);
}

void Histogram::add_at(int step, float weight) {
  if (weights_.empty()) first_step_ = step;
  if (step < first_step_) {
    weights_.insert(weights_.begin(), first_step_ - step, 0);
    first_step_ = step;
  }
  const size_t index = step - first_step_;
  if (index >= weights_.size()) weights_.resize(index + 1);
  weights_[index] += weight;
}

void Histogram::add(double mean_ns, double count, const Samples& samples) {
  constexpr int kStepsPerSample = kStepsPerOctave / format::kSampleStepsPerOctave;
  const auto mean = static_cast<float>(std::clamp(mean_ns, 1.0, 1e15));
  const int step = std::lrint(std::log2(mean) * kStepsPerOctave);
  if (samples.empty()) return add_at(step, count);
  const float weight = count / samples.size();
  for (const format::Sample sample : samples) add_at(step + sample * kStepsPerSample, weight);
}

void Histogram::add(const Histogram& other, double octaves) {
  const int first = other.first_step_ + std::lrint(octaves * kStepsPerOctave);
  if (weights_.empty()) {
    first_step_ = first;
    weights_ = other.weights_;
    return;
  }
  for (size_t i = 0; i < other.weights_.size(); ++i) add_at(first + i, other.weights_[i]);
}

double Histogram::relative_deviation() const {
  const double half = std::accumulate(weights_.begin(), weights_.end(), 0.0) / 2;
  if (!(half > 0)) return INFINITY;
  size_t middle = 0;
  double below = weights_[0];
  while (below < half && middle + 1 < weights_.size()) below += weights_[++middle];

  // Widens a range around the median, nearest step first, until it holds half the weight.
  const double median_ns = duration_at(middle);
  size_t low = middle;
  size_t high = middle;
  double deviation_ns = 0;
  for (double held = weights_[middle]; held < half && high - low + 1 < weights_.size();) {
    const double down = low > 0 ? median_ns - duration_at(low - 1) : INFINITY;
    const double up = high + 1 < weights_.size() ? duration_at(high + 1) - median_ns : INFINITY;
    deviation_ns = std::min(down, up);
    held += weights_[down < up ? --low : ++high];
  }
  return deviation_ns / median_ns;
}

}  // namespace lagline::analysis
