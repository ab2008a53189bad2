// The quiet level of each class, once its thread's core has been brought to its quiet speed.
#pragma once

#include "analysis/reduce/classes.h"

namespace lagline::analysis {

/// The power of the speed probe's slowdown that the classes' own slowdown follows. Takes the
/// classes of one thread.
double fit_sensitivity(const std::vector<const FragmentClass*>& classes);

/// Decides whether the class is trusted and has levels, and drops its chunks.
void set_levels(FragmentClass& of, CoreSpeed core);

}  // namespace lagline::analysis
