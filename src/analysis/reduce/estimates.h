// Holds the estimates for calls and regions that were only counted to what was measured.
#pragma once

#include "format/catalog.h"

namespace lagline::analysis {

/// Their time lies in the gaps of the region around them, and those are timed. Estimates that add
/// up to more are lowered alike. They tend to be high, because the timed few also run slower.
void bound_estimates(format::Catalog& catalog, format::Time end);

}  // namespace lagline::analysis
