// From the names that users know for the CPU's counters to the kernel's events.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/counter_settings.h"

namespace lagline::cli {

/// Takes perf's names, PAPI's presets and libpfm4's names, in any letter case. Absent if it is none
/// of those. Throws UsageError for a known name that is used wrongly.
std::optional<format::CounterEvent> find_cpu_event(const std::string& name);

/// perf's names and PAPI's, without their synonyms.
std::vector<std::string> common_cpu_event_names();

}  // namespace lagline::cli
