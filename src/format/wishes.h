// What `lagline run` asked to have recorded. It travels in the environment, and reaches the
// observer in each process's live mapping.
#pragma once

#include <algorithm>
#include <cstring>

#include "format/layout.h"
#include "format/perf_events.h"
#include "format/sample_records.h"

namespace lagline::format {

struct Wishes {
  /// Sources to leave off, separated by commas.
  char disabled[256] = {};
  bool traced = false;
  uint64_t max_trace_bytes = 0;
  int64_t sample_period_ns = 0;
  List<CounterEvent, kMaxCpuCounters> counters;
  /// Instructions, cycles, cache misses and stalled cycles.
  CounterEvent pmu_events[4];

  bool enabled(std::string_view source) const {
    for (std::string_view list(disabled, strnlen(disabled, sizeof disabled)); !list.empty();
         list = after(list, ",")) {
      if (before(list, ',') == source) return false;
    }
    return true;
  }

  /// Whether --counters names the event that tells a gap's work.
  bool asks_for_instructions() const {
    return std::any_of(counters.begin(), counters.end(), [&](const CounterEvent& event) {
      return event.type == pmu_events[0].type && event.config == pmu_events[0].config;
    });
  }

  /// `value_of` gives a variable's text, which is empty if it is not set.
  void read(auto value_of) {
    copy_text(value_of(kDisableVariable), disabled);
    traced = number_at(value_of(kTraceVariable)) != 0;
    const uint64_t max_size = number_at(value_of(kMaxSizeVariable));
    max_trace_bytes = max_size != 0 ? max_size : UINT64_MAX;
    const int64_t rate = number_at(value_of(kSampleRateVariable));
    sample_period_ns =
        1'000'000'000 / (rate > 0 ? std::min(rate, kHighestSampleRate) : kDefaultSampleRate);
    for (std::string_view list = value_of(kCpuCountersVariable); !list.empty() && !counters.full();
         list = after(list, ",")) {
      counters.push_back(parse_counter_entry(list));
    }
    choose_pmu_events(pmu_events);
  }
};

}  // namespace lagline::format
