// Whether a job stands still, and why.
#pragma once

#include "analysis/reduce/extension.h"

namespace lagline::analysis {

std::unique_ptr<Extension> make_stand_extension();
/// Sets `result.standstill.hang`, if the job stood still when it last wrote.
void conclude_hang(Result& result);

}  // namespace lagline::analysis
