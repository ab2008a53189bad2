// The list of extensions.
#include "analysis/extension.h"
#include "analysis/gpu_extension.h"

namespace lagline::analysis {

std::vector<std::unique_ptr<Extension>> make_extensions() {
  std::vector<std::unique_ptr<Extension>> extensions;
  extensions.push_back(make_gpu_extension());
  return extensions;
}

void conclude_extensions(Result& result, const Options& options) { conclude_gpu(result, options); }

}  // namespace lagline::analysis
