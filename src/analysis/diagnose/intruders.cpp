#include "analysis/diagnose/intruders.h"

#include <fmt/format.h>

#include <set>
#include <span>
#include <unordered_map>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"
#include "analysis/diagnose/rare_code.h"
#include "analysis/job/step.h"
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

double time_in(const Track& track, uint64_t function) {
  const auto found =
      std::partition_point(track.functions.begin(), track.functions.end(),
                           [&](const FunctionTime& entry) { return entry.function < function; });
  return found != track.functions.end() && found->function == function ? found->time_s : 0;
}

/// Whether there are other ranks with samples, and they hardly ever run the function.
bool is_foreign(const Step& step, const Track& own, const Intrusion& intrusion) {
  constexpr size_t kMostLooked = 64;
  double peers = 0, peers_s = 0;
  const size_t stride = step.tracks.size() / kMostLooked | 1;
  for (size_t i = 0; i < step.tracks.size(); i += stride) {
    const Track& track = *step.tracks[i];
    if (track.rank == own.rank || track.main != own.main || track.functions.empty()) continue;
    // A master runs none of its workers' code.
    double shared_s = 0, all_s = 0;
    for (const FunctionTime& entry : own.functions) {
      if (entry.function == intrusion.function) continue;
      all_s += entry.time_s;
      shared_s += time_in(track, entry.function) > 0 ? entry.time_s : 0;
    }
    if (shared_s < all_s / 2) continue;
    peers += 1;
    peers_s += time_in(track, intrusion.function);
  }
  return peers > 0 && peers_s / peers <= intrusion.time_s / 8;
}

/// Samples gather in the code that makes page faults, whose time is known already.
bool only_faults(const Lane& lane, const Intrusion& intrusion) {
  const Activity seen = lane.sum(intrusion.start_s / lane.bin_s, intrusion.end_s / lane.bin_s + 1);
  return seen.excess_s.of(Cause::page_faults) >= intrusion.time_s;
}

/// Takes the longest first, and says once what several functions did together.
void add_remarks(Lane& lane, const std::vector<Intrusion>& intrusions) {
  for (auto found = intrusions.begin(); found != intrusions.end(); ++found) {
    const auto overlaps = [&](const Intrusion& other) {
      return other.start_s < found->end_s && found->start_s < other.end_s;
    };
    if (std::any_of(intrusions.begin(), found, overlaps)) continue;
    const double share = std::min(1.0, ratio(found->time_s, found->end_s - found->start_s));
    lane.remarks.push_back(
        {found->start_s, found->end_s, Cause::unexplained,
         fmt::format("samples show {} of its time in a function that its peers do not run",
                     percent_text(share))});
  }
}

}  // namespace

void SampledFunctions::read(const format::RawRecord& raw, RunClock clock) {
  const auto samples = raw.as<format::Samples>();
  if (!samples || samples->thread >= format::kMaxThreads || samples->period_ns <= 0) return;
  std::vector<Sighting>& sightings = sightings_[samples->thread];
  const double start_s = clock.seconds(samples->begin);
  if (!sightings.empty() && start_s + 0.01 < sightings.back().time_s) return;
  const double apart_s =
      ratio(std::max(0.0, clock.seconds(samples->end) - start_s), samples->hits.size());
  const auto period_s = static_cast<float>(std::min(1.0, samples->period_ns * kSecondsPerNs));
  double time_s = start_s + apart_s / 2;
  for (const format::Hit& hit : samples->hits) {
    sightings.push_back(
        {static_cast<float>(time_s), period_s, hit.spot, 2 * hit.site + (hit.in_call ? 1 : 0)});
    time_s += apart_s;
  }
}

void SampledFunctions::describe(const format::Catalog& catalog, Track& track) const {
  constexpr size_t kMostFunctions = 128;
  constexpr size_t kMostIntrusions = 16;
  const auto sightings = sightings_.find(track.thread);
  if (sightings == sightings_.end()) return;
  std::map<uint64_t, std::vector<Sighting>> by_function;
  for (const Sighting& sighting : sightings->second) {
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

void judge_intrusions(Step& step) {
  for (Track* track : step.tracks) {
    Lane& lane = track->lane;
    std::erase_if(track->intrusions, [&](const Intrusion& found) {
      return only_faults(lane, found) || !is_foreign(step, *track, found);
    });
    add_remarks(lane, track->intrusions);
    for (const Intrusion& found : track->intrusions) {
      lane.spread(found.start_s, found.end_s, [&](size_t index, double share) {
        take_from_unmeasured(lane.bins[index], Cause::unexplained, share * found.time_s);
      });
    }
  }
}

}  // namespace lagline::analysis
