// Tries the CPU's counters on two loops whose counts are known.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/counter_settings.h"

namespace lagline::cli {

/// What an event counted for each pass of a loop.
struct TrialCounts {
  /// Two instructions, of which one is a branch.
  double in_registers = 0;
  /// A load that depends on the one before, of a line that is in no cache.
  double from_memory = 0;
};

/// Absent if the event cannot be counted here.
std::optional<TrialCounts> count_in_trial(const format::CounterEvent& event);

/// The events of which the loops' counts are known: the witness's, and presets of PAPI's.
std::vector<std::string> tried_event_names();

/// Empty if the counts are what the event of that name should give.
std::string fault_in(std::string_view name, const TrialCounts& counts, const TrialCounts& cycles);

}  // namespace lagline::cli
