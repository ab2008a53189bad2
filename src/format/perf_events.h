// Opens the kernel's perf events. Each function returns a descriptor, or -1 with errno set.
#pragma once

#include <cstdint>

#include "format/counter_settings.h"

namespace lagline::format {

/// The kernel's generic instructions, cycles, cache misses and stalled cycles.
void choose_pmu_events(CounterEvent (&events)[4]);

/// For a ring of one thread's switches, its samples, or both.
int open_ring_event(int32_t tid, bool with_switches, int64_t sample_period_ns);

enum class Counted : uint8_t {
  thread,
  /// Read together with the leader of its group, which is the first.
  thread_in_group,
  thread_and_later_ones,
};

/// Reading it gives a `Count`; for a group, their number, the two times and then each value.
int open_counter(const CounterEvent& event, int32_t tid, Counted counted, int leader = -1);

struct Count {
  uint64_t value = 0;
  /// How long it was wanted, and how long the CPU had room for it.
  uint64_t enabled_ns = 0;
  uint64_t running_ns = 0;

  void add(const Count& other, int64_t sign = 1) {
    value += sign * other.value;
    enabled_ns += sign * other.enabled_ns;
    running_ns += sign * other.running_ns;
  }
  Count since(const Count& earlier) const {
    Count growth = *this;
    growth.add(earlier, -1);
    return growth;
  }
  double counted_share() const {
    return running_ns >= enabled_ns ? 1 : static_cast<double>(running_ns) / enabled_ns;
  }
  /// Meaningless where the share is 0.
  double scaled() const { return counted_share() > 0 ? value / counted_share() : 0; }
};

bool read_count(int descriptor, Count& count);

/// Why an event, or the mapping of its ring, failed with this error.
const char* ring_problem(int error);
const char* counter_problem(const CounterEvent& event, int error);

}  // namespace lagline::format
