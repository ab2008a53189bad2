// Builds `Result::memory`.
#pragma once

#include "analysis/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_memory_extension();

}  // namespace lagline::analysis
