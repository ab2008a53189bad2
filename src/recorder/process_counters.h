// The counters that the helper thread reads: those of --counters, summed over the process, and the
// CPU's own as a witness for each thread.
#pragma once

#include "format/drain.h"
#include "format/sample_records.h"
#include "format/timeline_records.h"
#include "recorder/perf_events.h"

namespace lagline::recorder {

/// Usable from zeroed memory.
class ProcessCounters {
 public:
  /// Threads that are started from now on are counted from their first instruction.
  void start();
  void add_totals(format::Drain& drain) const;

 private:
  /// Libraries start their pools before the recorder is loaded.
  static constexpr size_t kMostEarlyThreads = 256;
  struct Opened {
    size_t count;
    int descriptors[kMostEarlyThreads];
  };

  /// Returns null, or why it cannot be counted.
  static const char* open(const format::CounterEvent& event, Opened& opened);

  Opened opened_[format::kMaxCpuCounters];
};

/// Whether to use the CPU's counters without being asked; else null, with the reason.
const char* objection_to_pmu();

/// One thread's instructions, cycles, cache misses and stalls. Usable from zeroed memory.
class PmuWitness {
 public:
  /// Returns null, or why not even instructions can be counted.
  const char* open(int32_t tid);
  void close();
  /// Fills in the growth since the last look.
  void look(format::Witness& witness);

 private:
  /// One more than the descriptors.
  int handles_[4];
  Count last_[4];
};

}  // namespace lagline::recorder
