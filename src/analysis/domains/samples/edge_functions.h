// Tells apart the stretches of computation that lie between calls of the same names.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// Sets `Edge::mostly_in`.
void name_edges_by_samples(Result& result);

}  // namespace lagline::analysis
