// Which of a job's processes are recorded. Scripts start thousands that nobody wants to see.
#pragma once

#include <cstdint>
#include <string_view>

namespace lagline::recorder {

enum class Selection : uint8_t {
  kept,
  /// On trial, unless it is among the job's first few.
  users_own,
  /// Recorded in memory. It gets a file once it works hard or calls a parallel library.
  on_trial,
  /// No mapping and no file.
  skipped,
};

/// What the choice rests on.
struct Program {
  /// The name that it was called by, and the path of its file.
  const char* name = "";
  const char* path = "";
  std::string_view parent_name;
  /// The patterns of --only and --skip, separated by commas.
  std::string_view only;
  std::string_view skip;

  bool is_command() const { return parent_name == "lagline"; }
};

Selection select_program(const Program& program);

}  // namespace lagline::recorder
