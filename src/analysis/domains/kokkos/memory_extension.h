// Builds `Result::memory`.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_memory_extension();

}  // namespace lagline::analysis
