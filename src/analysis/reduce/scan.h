// The one search for where a cause begins and ends on a lane.
#pragma once

#include "analysis/reduce/lane.h"

namespace lagline::analysis {

/// Grows stretches from the bins in which the cause is strong, as its rule asks.
std::vector<Stretch> scan_for(const Lane& lane, Cause cause);

/// For a lane whose bins are about to be widened to `wide_s`: the largest of the stretches that
/// those would blur or hide, for the causes that are timed where they happen.
std::vector<Stretch> scan_for_brief(const Lane& lane, double wide_s);

}  // namespace lagline::analysis
