// Studies of scaling, as part of the report of many runs.
#pragma once

#include "analysis/derived/scaling.h"
#include "views/table/table.h"

namespace lagline::views {

/// Such as "lmp on 1 to 14 cores runs 9.1 times as fast; strong scaling, 65% efficient".
std::string scaling_headline(const analysis::ScalingStudy& study);
void describe_study(const analysis::ScalingStudy& study, Fields& row);
void exhibit_study(const analysis::ScalingStudy& study, Fields& report);

}  // namespace lagline::views
