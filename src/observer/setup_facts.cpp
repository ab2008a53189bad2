#include "observer/setup_facts.h"

#include <algorithm>
#include <string>
#include <vector>

#include "format/cpu_events.h"
#include "format/layout.h"
#include "format/setup_records.h"
#include "observer/proc_files.h"

namespace lagline::observer {
namespace {

using format::Fact;

constexpr size_t kMostFacts = 200;
constexpr size_t kLongestFact = 1000;

bool holds_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != text.npos; });
}

/// docs/format.md has the same lists.
bool is_worth_keeping(std::string_view variable) {
  std::string name(format::before(variable, '='));
  const bool bears_on_speed = format::starts_with_any(
      name, {"OMP_",         "GOMP_",          "KMP_",         "MKL_",          "OPENBLAS_",
             "GOTO_",        "BLIS_",          "NUMEXPR_",     "NUMBA_",        "KOKKOS_",
             "MALLOC_",      "GLIBC_TUNABLES", "CUDA_",        "CUBLAS_",       "CUDNN_",
             "NCCL_",        "TORCH_NCCL_",    "PYTORCH_",     "XLA_",          "UCX_",
             "FI_",          "I_MPI_",         "MPICH_",       "MPIR_CVAR_",    "OMPI_MCA_btl",
             "OMPI_MCA_pml", "OMPI_MCA_mtl",   "OMPI_MCA_osc", "OMPI_MCA_coll", "OMPI_MCA_mpi_"});
  if (!bears_on_speed) return false;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  name += '_';
  const bool may_be_secret =
      holds_any(name, {"KEY", "TOKEN", "SECRET", "PASS", "PWD", "AUTH", "CRED", "CERT", "COOKIE",
                       "LICENSE", "USER", "UUID", "VNI", "_ID_", "_IDS_", "URL", "URI_", "ADDR"});
  // Launchers set these anew for each job, and Lagline sets those that name its library.
  const bool is_plumbing =
      holds_any(name, {"HYDRA", "HOSTNAME", "_INFO_", "MAPPING", "_PORT_", "_JOB_"}) ||
      holds_any(variable, {"liblagline"});
  return !may_be_secret && !is_plumbing;
}

/// Arm's CPUs have no names there, only numbers.
std::string cpu_model() {
  char buffer[4096];
  const std::string_view text = format::read_start("/proc/cpuinfo", buffer);
  const auto field = [&](std::string_view key) { return std::string(format::field_of(text, key)); };
  if (field("CPU part").empty()) return field("model name");
  return "Arm implementer " + field("CPU implementer") + ", part " + field("CPU part");
}

}  // namespace

void write_setup_facts(int32_t pid, format::Scribe& scribe) {
  const auto write = [&](Fact::Kind kind, std::string_view text = {}) {
    scribe.add(format::Stream::catalog, Fact{kind, text.substr(0, kLongestFact)});
  };
  static const std::string model = cpu_model();
  if (!model.empty()) write(Fact::cpu_model, model);

  const std::vector<std::string> variables = entries_of(process_file(pid, "environ").c_str(), '\0');
  if (variables.empty()) return;
  write(Fact::environment);
  size_t kept = 0;
  for (const std::string& variable : variables) {
    if (!is_worth_keeping(variable) || kept++ >= kMostFacts) continue;
    // An address may hold a password.
    const bool is_withheld = holds_any(variable, {"://", "@"});
    write(Fact::variable,
          is_withheld ? std::string(format::before(variable, '=')) + "=(withheld)" : variable);
  }

  if (std::ranges::count(variables, std::string(format::kKeepArgumentsVariable) + "=1") == 0)
    return;
  const std::vector<std::string> words = entries_of(process_file(pid, "cmdline").c_str(), '\0');
  if (!words.empty()) write(Fact::arguments);
  for (size_t i = 1; i < std::min(words.size(), kMostFacts); ++i) write(Fact::argument, words[i]);
}

}  // namespace lagline::observer
