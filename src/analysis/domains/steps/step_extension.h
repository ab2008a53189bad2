// The job's steps, found without annotation.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_step_extension();
/// Says what the slow steps had that the others did not. It needs the samples.
void conclude_steps(Result& result);

}  // namespace lagline::analysis
