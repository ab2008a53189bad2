#include "observer/sample_pace.h"

#include <algorithm>

#include "format/counter_settings.h"
#include "format/timeline_records.h"

namespace lagline::observer {
namespace {

constexpr int64_t kSecondNs = 1'000'000'000;
/// The rate halves at 10 minutes, at 40, and at 160.
constexpr int64_t kFirstHalvingNs = 600 * kSecondNs;
constexpr int kMostAgeHalvings = 3;
/// Before compression and at the default rate: 9 MB an hour.
constexpr double kBytesPerSecond = 2500;
constexpr int kMostSizeHalvings = 5;
/// Long enough that the many new frames of a program's start do not count for much.
constexpr int64_t kJudgedOverNs = 30 * kSecondNs;
constexpr double kMostShareOfCore = 0.01;
constexpr int kMostCostHalvings = 2;
/// A short run so keeps at least half of its samples.
constexpr int64_t kFirstWeighedNs = kSecondNs / 2;
constexpr int64_t kWeighedOverNs = 10 * kSecondNs;

}  // namespace

void SamplePace::update(int64_t age_ns, uint64_t bytes) {
  while (age_halvings_ < kMostAgeHalvings && age_ns >= kFirstHalvingNs << 2 * age_halvings_) {
    ++age_halvings_;
  }
  if (wished_period_ns_ == 0 || age_ns - judged_age_ns_ < kJudgedOverNs) return;
  const double wished_samples = static_cast<double>(age_ns - judged_age_ns_) /
                                std::min(wished_period_ns_, kSecondNs / format::kDefaultSampleRate);
  const double allowed = wished_samples * kBytesPerSecond / format::kDefaultSampleRate;
  double taken = bytes - judged_bytes_;
  if (taken < allowed / 3 && size_halvings_ > 0) --size_halvings_;
  for (; taken > allowed && size_halvings_ < kMostSizeHalvings; taken /= 2) ++size_halvings_;
  judged_age_ns_ = age_ns;
  judged_bytes_ = bytes;
}

void SamplePace::weigh_cost(int64_t age_ns, int64_t (*cost_ns)()) {
  const int64_t span_ns = age_ns - weighed_age_ns_;
  const bool was_asked_for = wished_period_ns_ < kSecondNs / format::kDefaultSampleRate;
  if (was_asked_for || span_ns < (weighed_age_ns_ == 0 ? kFirstWeighedNs : kWeighedOverNs)) return;
  const int64_t all_ns = cost_ns();
  const double share = static_cast<double>(all_ns - weighed_cost_ns_) / span_ns;
  if (share > kMostShareOfCore && cost_halvings_ < kMostCostHalvings) ++cost_halvings_;
  if (share < kMostShareOfCore / 2 && cost_halvings_ > 0) --cost_halvings_;
  weighed_age_ns_ = age_ns;
  weighed_cost_ns_ = all_ns;
}

int64_t SamplePace::period_ns(uint32_t thread) const {
  constexpr uint32_t kThreadsAtFullRate = 8;
  return wished_period_ns_ * (1 + thread / kThreadsAtFullRate) * (slowdown() << cost_halvings_);
}

int64_t SamplePace::sleep_period_ns() const {
  // At the default rate that is each of the observer's looks, so it costs no wake-up.
  constexpr int64_t kSamplesPerSleepSample = 6;
  return std::min(kSamplesPerSleepSample * wished_period_ns_, format::kSliceNs) * slowdown();
}

}  // namespace lagline::observer
