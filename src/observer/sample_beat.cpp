#include "observer/sample_beat.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace lagline::observer {
namespace {

/// At the default rate these span two of the observer's looks. So a thread that loses its core to
/// each look, and could not keep the beat, is left alone.
constexpr size_t kJudgedSamples = 13;
constexpr int kSteadySamples = 10;
/// An interrupt lasts 10 to 20 microseconds, and its own time stamp varies by a few.
constexpr int64_t kJitterNs = 10'000;
constexpr int64_t kOnBeatNs = 4'000;
constexpr int64_t kLongestLeadNs = 50'000;
constexpr uint64_t kBeatsToChooseFrom = 4;

}  // namespace

void SampleBeat::note_sample(int64_t time_ns, int64_t period_ns) {
  if (offsets_ns_.size() == kJudgedSamples) offsets_ns_.erase(offsets_ns_.begin());
  offsets_ns_.push_back((time_ns + period_ns / 2) % period_ns - period_ns / 2);
}

void SampleBeat::plan(int64_t now_ns, int64_t period_ns, uint64_t random) {
  if (restart_ns_ != kNever || offsets_ns_.size() < kJudgedSamples) return;
  std::vector<int64_t> sorted_ns = offsets_ns_;
  std::ranges::sort(sorted_ns);
  const int64_t usual_ns = sorted_ns[kJudgedSamples / 2];
  const auto is_usual = [&](int64_t each_ns) { return std::abs(each_ns - usual_ns) <= kJitterNs; };
  const bool was_fresh = std::exchange(is_fresh_, false);
  if (std::ranges::count_if(sorted_ns, is_usual) < kSteadySamples) return;
  if (was_fresh && std::abs(usual_ns) <= kLongestLeadNs) {
    lead_ns_ = std::clamp<int64_t>(lead_ns_ + usual_ns, 0, kLongestLeadNs);
  }
  if (std::abs(usual_ns) <= kOnBeatNs) return;
  const auto beats_ahead = static_cast<int64_t>(1 + random % kBeatsToChooseFrom);
  restart_ns_ = (now_ns / period_ns + beats_ahead) * period_ns - lead_ns_;
}

void SampleBeat::settle(bool was_met) {
  restart_ns_ = kNever;
  is_fresh_ = was_met;
  if (was_met) offsets_ns_.clear();
}

}  // namespace lagline::observer
