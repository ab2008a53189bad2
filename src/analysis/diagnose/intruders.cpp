#include "analysis/diagnose/intruders.h"

#include <fmt/format.h>

#include "analysis/base/wording.h"
#include "analysis/diagnose/rare_code.h"

namespace lagline::analysis {
namespace {

double time_in(const Track& track, uint64_t function) {
  const auto found =
      std::partition_point(track.functions.begin(), track.functions.end(),
                           [&](const FunctionTime& entry) { return entry.function < function; });
  return found != track.functions.end() && found->function == function ? found->time_s : 0;
}

/// Whether there are other ranks with samples, and they hardly ever run the function.
bool is_foreign(const Step& step, const Track& own, const Intrusion& intrusion) {
  double peers = 0, peers_s = 0;
  for (const Track* each : step.some_tracks()) {
    const Track& track = *each;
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
