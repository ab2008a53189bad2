#include "recorder/sampler.h"

#include <utility>

#include "format/hash.h"
#include "recorder/settings.h"

namespace lagline::recorder {

int64_t sample_period_ns(uint32_t thread) {
  constexpr uint32_t kThreadsAtFullRate = 8;
  return enabled("sampling") ? settings().sample_period_ns * (1 + thread / kThreadsAtFullRate) : 0;
}

void Sampler::begin_round(Recording& recording) {
  recording_ = &recording;
  if (sample_period_ns(0) != 0) code_.begin_round(recording);
}

uint32_t Sampler::spot_at(uintptr_t address) {
  format::Frame frame = code_.frame_at(address);
  if (frame.module == 0) return 0;
  const auto hash = [&] { return format::mix(frame.module, frame.offset); };
  const auto matches = [&](uint32_t id) {
    return spots_[id].module == frame.module && spots_[id].offset == frame.offset;
  };
  uint32_t id = spot_index_.find(hash(), matches);
  if (id == 0 && spot_count_ >= format::kMaxSpots) {
    frame.offset = 0;
    id = spot_index_.find(hash(), matches);
  }
  if (id != 0) return id;
  id = ++spot_count_;
  spots_[id] = frame;
  spot_index_.insert(hash(), id);
  emit(Stream::catalog,
       format::Spot{id, frame, frame.offset != 0 ? code_.function_at(address) : 0});
  return id;
}

void Sampler::look_at(uint32_t thread, size_t fewest) {
  ThreadDetails& details = *recording_->threads[thread].load()->details;
  const Time now = ticks();
  Time& looked_at = looked_at_[thread];
  if (looked_at == 0) looked_at = details.watched_since;
  RawHit raw[SwitchRing::kMostHits];
  const size_t count = details.switches.take_hits(recording_->live->threads[thread], fewest, raw);
  if (count == 0 && fewest > 0) return;
  samples_ += count;

  format::Samples samples{thread, std::exchange(looked_at, now), now, sample_period_ns(thread)};
  for (size_t i = 0; i < count; ++i) {
    samples.hits.push_back({spot_at(raw[i].address), raw[i].site, raw[i].in_call});
    if (!samples.hits.full() && i + 1 < count) continue;
    emit(Stream::timeline, samples);
    samples.hits.count = 0;
  }
}

}  // namespace lagline::recorder
