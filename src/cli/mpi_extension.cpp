// MPI's part of the command line: --no-mpi, and doctor's lines.

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <set>
#include <sstream>

#include "cli/extensions.h"

namespace lagline::cli {
namespace {

class MpiRunExtension : public RunExtension {
 public:
  std::string source() const override { return "mpi"; }
};

/// The MPI launchers on PATH, each once however many names it has.
std::vector<std::string> mpi_launchers() {
  const char* path = std::getenv("PATH");
  std::vector<std::string> names;
  std::set<std::filesystem::path> seen;
  for (const char* name : {"mpirun", "mpiexec", "mpirun.openmpi", "mpirun.mpich", "srun"}) {
    std::istringstream folders(path != nullptr ? path : "");
    for (std::string folder; std::getline(folders, folder, ':');) {
      std::error_code error;
      const auto file = std::filesystem::canonical(std::filesystem::path(folder) / name, error);
      if (error || access(file.c_str(), X_OK) != 0) continue;
      if (seen.insert(file).second) names.emplace_back(name);
      break;
    }
  }
  return names;
}

class MpiDoctorExtension : public DoctorExtension {
 public:
  /// The probe needs no MPI of its own, so it is available whether or not one is installed.
  std::vector<Diagnosis> diagnose() override {
    const std::vector<std::string> launchers = mpi_launchers();
    const std::string found = launchers.empty()
                                  ? "no launcher on PATH"
                                  : fmt::format("on PATH: {}", fmt::join(launchers, ", "));
    return {{.name = "mpi",
             .available = true,
             .detail = "Open MPI, MPICH and MPI 5 ABIs, from C and Fortran; " + found}};
  }
};

const RegisterExtension<RunExtension, MpiRunExtension> kMpiRunExtension;
const RegisterExtension<DoctorExtension, MpiDoctorExtension> kMpiDoctorExtension;

}  // namespace
}  // namespace lagline::cli
