// The CPU counters that --counters asked for, by rank and by class.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_counter_extension();

}  // namespace lagline::analysis
