// Builds `Result::regions`.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_region_extension();

}  // namespace lagline::analysis
