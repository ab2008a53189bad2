// File I/O's part of the command line: --no-io, and doctor's line.

#include <unistd.h>

#include "cli/extensions.h"

namespace lagline::cli {
namespace {

class IoRunExtension : public RunExtension {
 public:
  std::string source() const override { return "io"; }
};

class IoDoctorExtension : public DoctorExtension {
 public:
  std::vector<Diagnosis> diagnose() override {
    const bool has_paths = access("/proc/thread-self/fd", R_OK) == 0;
    return {{.name = "io",
             .available = true,
             .detail = has_paths ? "POSIX and stdio calls, with bytes and time by file"
                                 : "POSIX and stdio calls, but files are named by descriptor",
             .remedy = has_paths ? "" : "Mount /proc."}};
  }
};

const RegisterExtension<RunExtension, IoRunExtension> kIoRunExtension;
const RegisterExtension<DoctorExtension, IoDoctorExtension> kIoDoctorExtension;

}  // namespace
}  // namespace lagline::cli
