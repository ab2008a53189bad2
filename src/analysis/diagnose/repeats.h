// Two ways of looking may find the same seconds. They stay with the loss that knows their cause.
#pragma once

#include "analysis/diagnose/waste.h"

namespace lagline::analysis {

struct WasteLoss {
  const WasteRule& rule;
  uint8_t kind = 0;
  WasteCase found;
  Finding finding;
  /// The part of the gain that is other ranks' waiting.
  double waiting_s = 0;
  /// All of its launch.
  std::vector<const SampledProcess*> processes = {};
};

/// Adds the waste, if enough of it is left for a finding. Waste that came and went stays the
/// incident that it was, under its own cause.
Losses joined_with(Losses losses, const WasteLoss& waste);

/// Ranks that wait for a GPU which a domain found slow are no imbalance besides. What is left of
/// one beyond the GPU's loss stays, if it is most of it.
std::vector<Finding> without_repeats(const std::vector<Finding>& findings);

}  // namespace lagline::analysis
