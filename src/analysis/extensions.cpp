// The list of extensions.
#include "analysis/extension.h"

namespace lagline::analysis {

std::vector<std::unique_ptr<Extension>> make_extensions() {
  std::vector<std::unique_ptr<Extension>> extensions;
  return extensions;
}

void conclude_extensions([[maybe_unused]] Result& result, [[maybe_unused]] const Options& options) {
}

}  // namespace lagline::analysis
