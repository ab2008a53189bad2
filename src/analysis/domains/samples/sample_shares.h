// The sums over a job's call tree: by state, function, library, source line and phase.
#pragma once

#include "analysis/model/sample_profile.h"

namespace lagline::analysis {

/// For a profile whose ranks have all been added.
void add_shares(SampleProfile& profile);

}  // namespace lagline::analysis
