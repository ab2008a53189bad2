// The counters that the observer reads: those of --counters, summed over the process, and the CPU's
// own as a witness for each thread.
#pragma once

#include <vector>

#include "format/perf_events.h"
#include "format/scribe.h"
#include "observer/proc_files.h"

namespace lagline::observer {

class ProcessCounters {
 public:
  /// Threads that are started from now on are counted from their first instruction.
  void start(const format::Live& live, format::Scribe& scribe);
  void add_totals(const format::Live& live, format::Scribe& scribe) const;

 private:
  /// By counter, one for each thread that was there: libraries start their pools early.
  std::vector<Descriptor> opened_[format::kMaxCpuCounters];
};

/// Why not to use the CPU's counters without being asked, or null.
const char* objection_to_pmu(const format::Live& live);

/// One thread's instructions, cycles, cache misses and stalls.
class PmuWitness {
 public:
  /// Returns null, or why not even instructions can be counted.
  const char* open(const format::Wishes& wishes, int32_t tid);
  /// Fills in the growth since the last look.
  void look(format::Witness& witness);

 private:
  Descriptor counters_[4];
  format::Count last_[4];
};

}  // namespace lagline::observer
