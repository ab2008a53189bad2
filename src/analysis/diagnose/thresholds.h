// The numbers on which the diagnosis turns, each with its reason.
#pragma once

#include <algorithm>
#include <cstddef>

namespace lagline::analysis {

// ---- Incidents ----

/// What an incident or a finding must cost to be worth a line.
constexpr double least_cost_s(double wall_s) { return std::clamp(0.01 * wall_s, 0.05, 0.5); }

/// A change that takes this share of the run, from its start or to its end, is a phase.
inline constexpr double kPhaseShare = 0.25;
/// Caches, connections and first touches are over by then. A longer start is warm-up only if it is
/// the program's own, and most ranks have it.
inline constexpr double kLongestWarmUpS = 1;
/// Each costs a pass over all lanes. The rest of the spells count as waiting, with their culprits.
inline constexpr size_t kMostEpisodes = 1000;

// ---- Sharing the work ----

/// A lane with less of the mean work than this may be a master that only hands it out.
inline constexpr double kLeastShareOfWork = 0.1;
/// Code that fewer of the lanes run is compared by the lanes' totals only, since the same work may
/// lie between other calls on the rest.
inline constexpr double kCommonCodeShare = 0.9;
/// With fewer fragments for a lane, a window's mean depends on where its edges cut them.
inline constexpr double kFragmentsPerWindow = 4;
/// A lane differs from its peers if it does so by this many standard errors. Choosing the best of
/// all stretches finds more by chance: a single outlier in the shortest reaches six.
inline constexpr double kErrorsForLevel = 4;
inline constexpr double kErrorsForStretch = 7;
inline constexpr size_t kFewestWindows = 4;

// ---- Following the path ----

/// Steps that no snapshot shows cannot hide much waiting if they are shorter than this share of
/// the step beside them.
inline constexpr double kHarmlessHoleShare = 0.05;
/// How well the clocks of two processes agree: on one host, and at best on two.
inline constexpr double kClockErrorWithinHostS = 1e-6;
inline constexpr double kClockErrorS = 20e-6;

// ---- Telling of waiting ----

/// A fragment has stalled if it is late by this many times its code's usual scatter. Work that
/// varies evenly, or even exponentially, stays under that nearly always.
inline constexpr double kScattersForStall = 7;
/// What has this much of a whole stands for it.
inline constexpr double kNearlyAll = 0.8;
/// A lane is named if it has this much of the largest lane's part.
inline constexpr double kNamedShare = 0.25;
/// An incident that is less than this of a finding is one of its many stalls.
inline constexpr double kOneOfMany = 0.3;
/// Healthy jobs on quiet cores wait a few percent of their time for each other.
inline constexpr double kLeastWaitingShare = 0.04;
/// Launchers start ranks this far apart.
inline constexpr double kLaunchSkewS = 0.2;

// ---- Waste ----

/// Fewer may be chance, or a thread that was stopped.
inline constexpr size_t kFewestWasteSamples = 3;

}  // namespace lagline::analysis
