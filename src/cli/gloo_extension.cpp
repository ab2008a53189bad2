// Gloo's part of the command line: --no-gloo.
#include "cli/extensions.h"

namespace lagline::cli {
namespace {

class GlooRunExtension : public RunExtension {
 public:
  std::string source() const override { return "gloo"; }
};

const RegisterExtension<RunExtension, GlooRunExtension> kGlooRunExtension;

}  // namespace
}  // namespace lagline::cli
