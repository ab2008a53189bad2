// Calls tell only between which of them time was lost. The domains know more of the code there.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// `profile` has what the domains have published.
Incident named(Incident incident, const Result& profile);
Finding named(Finding finding, const Result& profile);

}  // namespace lagline::analysis
