#include "analysis/reduce/footprints.h"

#include <algorithm>

#include "analysis/base/statistics.h"
#include "format/hash.h"
#include "format/live.h"
#include "format/sample_records.h"

namespace lagline::analysis {

void TrailReader::read(const format::RawRecord& record, const format::Catalog& catalog,
                       RunClock clock) {
  constexpr int kBytesOfLoopBits = 5;
  const auto samples = record.as<format::Samples>();
  if (!samples || samples->thread >= format::kMaxThreads) return;
  Kept& kept = threads_[samples->thread];
  kept.trail.step_s = std::clamp<int64_t>(samples->period_ns, 0, kLongestNs) * kSecondsPerNs;
  const double begin_s = clock.seconds(samples->begin);
  const double apart_s = ratio(clock.seconds(samples->end) - begin_s, samples->hits.size());
  for (size_t i = 0; i < samples->hits.size(); ++i) {
    const format::Hit& hit = samples->hits[i];
    if (hit.in_call || kept.seen++ % stride_ != 0) continue;
    const format::Spot& spot = catalog.spots[hit.spot];
    const auto hash = [&](uint64_t offset) -> uint16_t {
      return format::mix(format::mix(0, spot.frame.module), offset) >> 48;
    };
    kept.trail.prints.push_back({static_cast<float>(begin_s + (i + 0.5) * apart_s),
                                 hash(spot.function), hash(spot.frame.offset >> kBytesOfLoopBits)});
    ++prints_;
  }
  if (prints_ > most_prints_) thin();
}

void TrailReader::thin() {
  stride_ *= 2;
  prints_ = 0;
  for (auto& [thread, kept] : threads_) {
    std::vector<Footprint>& prints = kept.trail.prints;
    for (size_t i = 0; i < prints.size() / 2; ++i) prints[i] = prints[2 * i];
    prints.resize(prints.size() / 2);
    prints_ += prints.size();
  }
}

Trail TrailReader::take(uint32_t thread) {
  const auto found = threads_.find(thread);
  if (found == threads_.end() || threads_.size() < 2) return {};
  Trail trail = std::move(found->second.trail);
  trail.step_s *= stride_;
  trail.prints.shrink_to_fit();
  return trail;
}

std::optional<bool> run_same_code(const Trail& a, const Trail& b) {
  constexpr size_t kLeastPrints = 8;
  if (a.prints.size() < kLeastPrints || b.prints.size() < kLeastPrints) return std::nullopt;
  std::map<uint16_t, std::pair<double, double>> shares;
  for (const Footprint& print : a.prints) shares[print.function].first += 1.0 / a.prints.size();
  for (const Footprint& print : b.prints) shares[print.function].second += 1.0 / b.prints.size();
  double common = 0;
  for (const auto& [function, share] : shares) common += std::min(share.first, share.second);
  return common >= 0.4;
}

double spinning_s(const Trail& trail, TrailWindow window) {
  const double outside_weight = ratio(window.end_s - window.start_s, window.outside_s);
  std::map<uint16_t, double> growth;
  double unsampled = 0;
  for (const Footprint& print : trail.prints) {
    const bool inside = print.time_s >= window.start_s && print.time_s < window.end_s;
    growth[print.code] += inside ? 1 : -outside_weight;
    unsampled -= inside ? 1 : -outside_weight;
  }
  // A loop may straddle two groups of instructions.
  double most = 0, second = 0;
  for (const auto& [code, grown] : growth) {
    second = std::max(second, std::min(most, grown));
    most = std::max(most, grown);
  }
  return (most + second + std::max(0.0, unsampled)) * trail.step_s;
}

}  // namespace lagline::analysis
