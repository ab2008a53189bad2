#include "analysis/reduce/sampled_functions.h"

#include <set>
#include <span>

#include "analysis/reduce/sample_functions.h"
#include "format/live.h"
#include "format/sample_records.h"

namespace lagline::analysis {
namespace {

using Sighting = SampledFunctions::Sighting;
using Sightings = std::span<const Sighting>;

/// Fewer fall on one rank alone by chance.
constexpr size_t kLeastSightings = 7;

double sampled_s(Sightings sightings) {
  double sum_s = 0;
  for (const Sighting& sighting : sightings) sum_s += sighting.period_s;
  return sum_s;
}

/// The program's own functions belong to one or two stretches between calls, and a library's way of
/// waiting to its calls.
bool is_everywhere(Sightings sightings) {
  constexpr size_t kLeastContexts = 3;
  std::set<uint32_t> contexts;
  size_t in_calls = 0;
  for (const Sighting& sighting : sightings) {
    contexts.insert(sighting.context);
    in_calls += sighting.context % 2;
  }
  return (contexts.size() >= kLeastContexts || in_calls >= 2) && in_calls <= 0.7 * sightings.size();
}

/// Takes all sightings of one function, in time order. Most of them must lie in dense stretches.
std::vector<Intrusion> intrusions_of(uint64_t function, Sightings all, double life_s) {
  constexpr double kLongestPauses = 24;
  constexpr double kLeastShare = 0.08;
  std::vector<Intrusion> found;
  double time_s = 0, length_s = 0;
  for (size_t first = 0, end = 1; first < all.size(); first = end++) {
    while (end < all.size() &&
           all[end].time_s - all[end - 1].time_s < kLongestPauses * all[end].period_s) {
      ++end;
    }
    const Sightings dense = all.subspan(first, end - first);
    if (dense.size() < kLeastSightings || !is_everywhere(dense)) continue;
    // It began and ended about half a pause outside its first and last samples.
    const double margin_s = (dense.back().time_s - dense.front().time_s) / (dense.size() - 1) / 2;
    const Intrusion intrusion{function, std::max(0.0, dense.front().time_s - margin_s),
                              dense.back().time_s + margin_s, sampled_s(dense)};
    if (intrusion.time_s < kLeastShare * (intrusion.end_s - intrusion.start_s)) continue;
    found.push_back(intrusion);
    time_s += intrusion.time_s;
    length_s += intrusion.end_s - intrusion.start_s;
  }
  if (time_s < 0.7 * sampled_s(all) || length_s > 0.75 * life_s) return {};
  return found;
}

template <class T>
void keep_longest(std::vector<T>& items, size_t most) {
  std::stable_sort(items.begin(), items.end(),
                   [](const T& a, const T& b) { return a.time_s > b.time_s; });
  items.resize(std::min(items.size(), most));
  items.shrink_to_fit();
}

/// Of one thread: about twenty minutes' worth.
constexpr size_t kMostSightings = 64 << 10;

}  // namespace

void SampledFunctions::thin_out(Kept& kept) {
  for (size_t i = 0; 2 * i < kept.sightings.size(); ++i) {
    kept.sightings[i] = kept.sightings[2 * i];
    kept.sightings[i].period_s *= 2;
  }
  kept.sightings.resize((kept.sightings.size() + 1) / 2);
  kept.every *= 2;
}

void SampledFunctions::read(const format::RawRecord& raw, RunClock clock) {
  const auto samples = raw.as<format::Samples>();
  if (!samples || samples->thread >= format::kMaxThreads || samples->period_ns <= 0) return;
  Kept& kept = sightings_[samples->thread];
  std::vector<Sighting>& sightings = kept.sightings;
  if (sightings.size() >= kMostSightings) thin_out(kept);
  const double start_s = clock.seconds(samples->begin);
  if (!sightings.empty() && start_s + 0.01 < sightings.back().time_s) return;
  const double apart_s =
      ratio(std::max(0.0, clock.seconds(samples->end) - start_s), samples->hits.size());
  const auto period_s = static_cast<float>(std::min(1.0, samples->period_ns * kSecondsPerNs));
  double time_s = start_s + apart_s / 2;
  for (const format::Hit& hit : samples->hits) {
    if (kept.seen++ % kept.every == 0)
      sightings.push_back({static_cast<float>(time_s), period_s * kept.every, hit.spot,
                           2 * hit.site + (hit.in_call ? 1 : 0)});
    time_s += apart_s;
  }
}

std::vector<FunctionSeen> SampledFunctions::of_thread(const format::Catalog& catalog,
                                                      uint32_t thread) const {
  std::vector<FunctionSeen> seen;
  const auto kept = sightings_.find(thread);
  if (kept == sightings_.end()) return seen;
  for (const Sighting& each : kept->second.sightings) {
    const format::Spot& spot = catalog.spots[each.spot];
    if (each.context % 2 == 0)
      seen.push_back({each.time_s, format::mix(spot.frame.module, spot.function)});
  }
  return seen;
}

void SampledFunctions::describe(const format::Catalog& catalog, Track& track) const {
  constexpr size_t kMostFunctions = 128;
  constexpr size_t kMostIntrusions = 16;
  const auto sightings = sightings_.find(track.thread);
  if (sightings == sightings_.end()) return;
  std::map<uint64_t, std::vector<Sighting>> by_function;
  for (const Sighting& sighting : sightings->second.sightings) {
    by_function[function_key(catalog, sighting.spot)].push_back(sighting);
  }
  const double life_s = track.lane.bins.size() * track.lane.bin_s;
  for (const auto& [function, own] : by_function) {
    track.functions.push_back({function, static_cast<float>(sampled_s(own))});
    for (const Intrusion& found : intrusions_of(function, own, life_s)) {
      track.intrusions.push_back(found);
    }
  }
  keep_longest(track.intrusions, kMostIntrusions);
  keep_longest(track.functions, kMostFunctions);
  std::sort(track.functions.begin(), track.functions.end(),
            [](const FunctionTime& a, const FunctionTime& b) { return a.function < b.function; });
}

}  // namespace lagline::analysis
