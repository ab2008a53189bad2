// Whether a job that stands still may be ended. Whatever may be work, however slow, speaks against.
#pragma once

#include "analysis/domains/hangs/parties.h"
#include "analysis/model/hang.h"

namespace lagline::analysis {

/// Sets the hang's `objection` and `idle_s`. `helpers` are the living processes that are no ranks,
/// and `others` the ranks of the job's other launches, which would be ended too.
void weigh_ending(std::span<const Party> parties, const Stands& helpers,
                  std::span<const Party> others, Hang& hang);

}  // namespace lagline::analysis
