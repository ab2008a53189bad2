// What `lagline run` asked for, through the environment, and what that means for this program.
#pragma once

#include "format/board.h"
#include "recorder/selection.h"

namespace lagline::recorder {

struct Settings : format::Wishes {
  /// Its folder is empty if there is no run to record into.
  format::Destination destination = {};
  /// The full path of the program's file.
  char program[4096] = {};
  Selection selection = Selection::kept;
  /// `lagline run` is the parent.
  bool is_command = false;
  /// Null for the one beside this library.
  const char* observer = nullptr;

  bool has_run() const { return destination.folder[0] != '\0' && selection != Selection::skipped; }
};

/// Read when the library is loaded, since a program may clear its environment later. With no run,
/// that takes no system call.
const Settings& settings();

/// Names a run in the working directory, for a probe that the user named directly. All ranks of a
/// job choose the same one.
bool choose_own_run();

/// Keeps the library idle in the programs that this process becomes or starts.
void hide_run_from_children();

}  // namespace lagline::recorder
