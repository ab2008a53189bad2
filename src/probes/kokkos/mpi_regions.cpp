// --mpi-regions: MPI calls reach the hosted tools as regions, with or without Kokkos in the
// program.
#include <cstdio>
#include <cstring>

#include "format/kokkos_settings.h"
#include "probes/kokkos/environment.h"
#include "probes/kokkos/host.h"
#include "probes/kokkos/probe.h"
#include "recorder/listener.h"

namespace lagline::kokkos {
namespace {

using recorder::Name;

/// Tools keep one stack of regions and take no locks, so they hear of one thread only: the one that
/// starts MPI.
constinit std::atomic<bool> mpi_thread_is_chosen = false;
struct MpiThread {
  bool chosen;
  bool in_region;
};
__thread MpiThread mpi_thread __attribute__((tls_model("initial-exec")));

/// Splits the variable at blanks, as Kokkos would.
void pass_arguments_of_variable() {
  static char text[4096];
  const char* variable = real_variable(format::kToolArgumentsVariable);
  if (variable == nullptr) return;
  std::snprintf(text, sizeof text, "%s", variable);
  format::List<char*, 256> words;
  char* rest = nullptr;
  for (char* word = strtok_r(text, " \t", &rest); word != nullptr && !words.full();
       word = strtok_r(nullptr, " \t", &rest)) {
    words.push_back(word);
  }
  pass_arguments(static_cast<int>(words.size()), words.items);
}

void begin_mpi_call(const Name& name) {
  if (name.domain != format::Domain::mpi || running_tool != nullptr) return;
  if (name.role == format::Role::setup) {
    if (!mpi_thread_is_chosen.exchange(true)) mpi_thread.chosen = true;
    // Tools that were built with MPI still need it in their finalize.
    if (name.text == "MPI_Finalize" && !kokkos_has_started()) finalize_tools();
  } else if (mpi_thread.chosen) {
    char label[128];
    std::snprintf(label, sizeof label, "%.*s", static_cast<int>(name.text.size()),
                  name.text.data());
    mpi_thread.in_region = true;
    push_tool_region(label);
  }
}

void end_mpi_call(const Name& name) {
  if (name.domain != format::Domain::mpi || running_tool != nullptr || !mpi_thread.chosen) return;
  if (std::exchange(mpi_thread.in_region, false)) {
    pop_tool_region();
  } else if (!kokkos_has_started()) {
    start_tools({});
    pass_arguments_of_variable();
  }
}

[[gnu::constructor]] void listen_to_mpi_calls() {
  static constexpr recorder::Listener kListener{begin_mpi_call, end_mpi_call};
  const char* wanted = real_variable(format::kMpiRegionsVariable);
  if (wanted != nullptr && std::strcmp(wanted, "1") == 0) recorder::set_listener(kListener);
}

}  // namespace
}  // namespace lagline::kokkos
