// Kernels took longer while the GPU's own readings show a neighbour, or lower clocks. A GPU's lane
// comes with that excess.
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {

extern const CauseRule kGpuShared = {.explain = [](const Seen& seen) -> Explanation {
  return {seen.longer_text(), "Give the job its GPU alone."};
}};

extern const CauseRule kGpuThrottled = {.explain = [](const Seen& seen) -> Explanation {
  return {seen.longer_text(), "Check the GPU's cooling and power limit."};
}};

}  // namespace lagline::analysis
