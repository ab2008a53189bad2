#include "observer/sampler.h"

namespace lagline::observer {

int64_t sample_period_ns(const format::Wishes& wishes, uint32_t thread) {
  constexpr uint32_t kThreadsAtFullRate = 8;
  return wishes.enabled("sampling") ? wishes.sample_period_ns * (1 + thread / kThreadsAtFullRate)
                                    : 0;
}

void Sampler::begin_round(bool may_read, bool is_last) {
  if (sample_period_ns(live_.wishes, 0) != 0) code_.begin_round(may_read, is_last);
}

Sampler::KnownSpot Sampler::spot_at(uintptr_t address) {
  format::Frame frame = code_.frame_at(address);
  if (frame.module == 0) return {};
  format::Shared<uint32_t>& count = live_.progress.spot_count;
  if (count.get() >= format::kMaxSpots && !spots_.contains({frame.module, frame.offset})) {
    frame.offset = 0;
  }
  KnownSpot& spot = spots_[{frame.module, frame.offset}];
  if (spot.id == 0) {
    count.add(1);
    spot = {count.get(), {frame.module, frame.offset != 0 ? code_.function_at(address) : 0}};
    scribe_.add(format::Stream::catalog, format::Spot{spot.id, frame, spot.function.second});
  }
  return spot;
}

void Sampler::learn(Place code, Standing standing) {
  Habit& habit = habits_[code];
  habit.calls_over_gaps += standing.in_call ? 1 : -1;
  habit.sites[standing.in_call ? 1 : 0] = standing.site;
}

/// For a sample in a step too short to have a mark. Nearly all code runs either within intercepted
/// calls or between them, so the samples that did have one tell which.
Standing Sampler::usual_standing(Place function, uint32_t thread) const {
  auto known = habits_.find(function);
  if (known == habits_.end()) known = habits_.find({function.first, 0});
  if (known == habits_.end()) return {live_.threads[thread].last_site.get(), false};
  const bool in_call = known->second.calls_over_gaps > 0;
  return {known->second.sites[in_call ? 1 : 0], in_call};
}

void Sampler::add(uint32_t thread, Time begin, Time end, std::span<const FoundSample> found) {
  samples_ += found.size();
  std::vector<KnownSpot> spots;
  for (const FoundSample& sample : found) {
    const Place function = spots.emplace_back(spot_at(sample.address)).function;
    if (!sample.standing) continue;
    learn(function, *sample.standing);
    if (function.second != 0) learn({function.first, 0}, *sample.standing);
  }
  format::Samples samples{thread, begin, end, sample_period_ns(live_.wishes, thread)};
  for (size_t i = 0; i < found.size(); ++i) {
    const Standing standing = found[i].standing.value_or(usual_standing(spots[i].function, thread));
    samples.hits.push_back({spots[i].id, standing.site, standing.in_call});
    if (!samples.hits.full() && i + 1 < found.size()) continue;
    scribe_.add(format::Stream::timeline, samples);
    samples.hits.count = 0;
  }
}

}  // namespace lagline::observer
