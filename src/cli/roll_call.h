// Whether the other ranks of a launch run this command too. MPI cannot tell: beginning it waits for
// all ranks, and a launcher kills a job in which only some began it.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>

#include "format/launcher.h"

namespace lagline::cli {

struct RollCall {
  /// Why the others cannot be counted on. Empty if they can.
  std::string doubt;
  int ranks_on_host = 1;
  /// Of the process that started this rank, if that can be seen.
  std::filesystem::path launcher_program;
};

/// Whether one stands between the launcher and this command, and so may run others too.
bool was_started_by_script(int rank);

/// Meets the ranks of this host that give the same `command`, and takes them as a sign for the
/// other hosts. Gives up once none has come for `patience`.
RollCall call_the_roll(const format::Launcher& launcher, uint64_t command,
                       std::chrono::milliseconds patience);

}  // namespace lagline::cli
