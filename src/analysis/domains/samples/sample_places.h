// Call paths tell only between which calls time was lost. Samples tell in which function.
#pragma once

#include "analysis/model/place_query.h"
#include "analysis/model/result.h"

namespace lagline::analysis {

/// Points the place at the innermost function of the user's that holds most of what grew: against
/// the same ranks at other times or, for the whole run, against the other ranks. If nothing grew,
/// at the one that holds most of the time. Adds the stack. What the samples do not show stays.
///
/// It needs `Result::samples` and `Result::sites`.
RefinedPlace refine_place(const Result& result, const PlaceQuery& query);

/// Only the function that has grown within the query's moments; empty if none has.
RefinedPlace find_growth(const Result& result, PlaceQuery query);

}  // namespace lagline::analysis
