// Code that runs only a few times, or whose work keeps changing, has no baseline in its own past.
// It is held against the peers that run it at the same time, and against direct witnesses.
#pragma once

#include "analysis/reduce/lane.h"

namespace lagline::analysis {

struct Step;

/// A witness saw `taken_s` of the bin go to a cause. What fell on work with a baseline is excess
/// already. This makes excess of what fell on the other work and on waiting.
void take_from_unmeasured(Bin& bin, Cause cause, double taken_s);

/// Makes excess of sleep, page faults and slower steps that a lane's peers do not have.
void judge_rare_code(Step& step);

/// How much longer the lane's work took in this bin for its core being slower than when quiet.
double core_slowdown(const Activity& bin, double quiet_probe_ns, double sensitivity);

}  // namespace lagline::analysis
