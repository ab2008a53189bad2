// The threads' and OpenMP's part of the command line: --no-threads, --no-openmp, doctor's lines.

#include <strings.h>

#include <cstdlib>

#include "cli/extensions.h"

namespace lagline::cli {
namespace {

class ThreadsRunExtension : public RunExtension {
 public:
  std::string source() const override { return "threads"; }
};

class OpenMpRunExtension : public RunExtension {
 public:
  std::string source() const override { return "openmp"; }
};

Diagnosis diagnose_openmp() {
  const char* tools = std::getenv("OMP_TOOL_LIBRARIES");
  const char* setting = std::getenv("OMP_TOOL");
  std::string variable;
  if (tools != nullptr && tools[0] != '\0') variable = "OMP_TOOL_LIBRARIES";
  if (setting != nullptr && strcasecmp(setting, "disabled") == 0) variable = "OMP_TOOL";
  if (variable.empty()) {
    return {"openmp", true, "parallel regions and barriers, in GCC's runtime and in LLVM's"};
  }
  return {"openmp", false,
          "only in GCC's runtime: " + variable + " keeps Lagline from LLVM's tool interface",
          "Unset " + variable + "."};
}

class ThreadsDoctorExtension : public DoctorExtension {
 public:
  std::vector<Diagnosis> diagnose() override {
    return {{"thread", true, "barriers, condition waits, semaphores and joins; no locks"},
            diagnose_openmp()};
  }
};

const RegisterExtension<RunExtension, ThreadsRunExtension> kThreadsRunExtension;
const RegisterExtension<RunExtension, OpenMpRunExtension> kOpenMpRunExtension;
const RegisterExtension<DoctorExtension, ThreadsDoctorExtension> kThreadsDoctorExtension;

}  // namespace
}  // namespace lagline::cli
