// Counters that a thread reads itself, at both ends of each call, so that they can be given to
// cells: those of --counters, and the instructions that tell a gap's work.
#pragma once

#include <linux/perf_event.h>

#include "format/perf_events.h"
#include "format/sample_records.h"
#include "recorder/thread.h"

namespace lagline::recorder {

using format::Count;

/// Only the thread itself uses it. Usable from zeroed memory.
class StepCounters {
 public:
  /// At the start of a call. Returns false if there is nothing to count.
  bool end_gap(Time now, bool with_instructions);
  /// `Cell::work` of the gap.
  uint32_t work() const;
  /// At the end of a step or a run of polls, which gets all since the last reading if `had_call`.
  void end_step(format::LiveCounts* cell, bool had_call);
  void close();

 private:
  static constexpr size_t kInstructions = format::kMaxCpuCounters;
  struct Event {
    bool counting;
    /// One more than its descriptor, which lies among the program's: the kernel's id for the event
    /// tells whether it is still ours.
    int handle;
    uint64_t id;
    /// If it is read in user space. It then needs no descriptor.
    perf_event_mmap_page* page;
    Count last;
    Count gap;
  };

  void open(bool with_instructions);
  bool open_event(Event& event, const format::CounterEvent& wanted, bool in_group);
  bool read_all(Count* growth);
  bool read_group(Count* now) const;
  static bool is_ours(const Event& event);

  bool opened_;
  bool counting_;
  Time opened_at_;
  uint64_t steps_;
  /// The software events are read together, through the first.
  format::List<uint8_t, format::kMaxCpuCounters> group_;
  /// The event that counts instructions: one that was asked for, or else the last.
  size_t instructions_;
  Event events_[kInstructions + 1];
};

}  // namespace lagline::recorder
