// How a process ended, and where it stands if it has not.
#pragma once

#include "analysis/reduce/process.h"

namespace lagline::analysis {

/// By thread, the seconds of its open call that the totals hold.
using OpenCallTimes = std::map<uint32_t, double>;

/// Gives each call that a killed or running process is in a cell, so that every total has it.
OpenCallTimes count_open_calls(format::Catalog& catalog, format::Time end);

/// Such as "exit 0" or "signal 9 (SIGKILL)".
std::string ending_text(format::Ending ending, int code);

/// Needs the process's calls and main thread.
void add_ending(const format::Catalog& catalog, ProcessPlaces& places, RunClock clock,
                Process& process);

}  // namespace lagline::analysis
