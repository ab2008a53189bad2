// Gathers how the run was made.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_setup_extension();
void conclude_setup(Result& result);

}  // namespace lagline::analysis
