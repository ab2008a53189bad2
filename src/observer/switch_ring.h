// One thread's ring, into which the kernel writes the time of each of its context switches. It
// needs no privilege at perf_event_paranoid 2, raises no signal, and needs no descriptor once it is
// mapped.
#pragma once

#include <cstdint>
#include <vector>

#include "observer/process_clock.h"

namespace lagline::observer {

/// Something that happened to a thread, and is yet to be given to one of its steps.
struct Happening {
  enum class Kind : uint8_t { preempted, blocked, sample };

  /// The middle of a time off the core. No step begins or ends within such a time.
  Time time;
  Kind kind;
  /// The nanoseconds off the core, or the number of a sample.
  uint64_t value;
};

struct SwitchTotals {
  int64_t preempted_ns = 0;
  int64_t blocked_ns = 0;
  uint64_t preemptions = 0;
  uint64_t blocks = 0;
  /// The part of `preempted_ns` that lies in a preemption which is still going on.
  int64_t open_preempted_ns = 0;
  /// How often the kernel overwrote records before they were read.
  uint64_t overruns = 0;
};

class SwitchRing {
 public:
  SwitchRing() = default;
  ~SwitchRing();
  SwitchRing(const SwitchRing&) = delete;
  SwitchRing& operator=(const SwitchRing&) = delete;

  /// Returns 0 or the error.
  int open(int32_t pid, int32_t tid);
  bool is_open() const { return page_ != nullptr; }
  /// As of the last read(), on perf's clock; 0 unless it sleeps.
  int64_t asleep_since_ns() const { return out_preempted_ ? 0 : out_since_ns_; }
  /// As of the last read(): a time on perf's clock, less all that the thread spent off its core.
  int64_t own_ns(int64_t perf_ns) const {
    const SwitchTotals off = totals(perf_ns);
    return perf_ns - off.preempted_ns - off.blocked_ns;
  }

  /// Appends what has happened since the last call, up to a time on perf's clock.
  void read(const ProcessClock& clock, std::vector<Happening>& out, int64_t until_ns = INT64_MAX);
  /// Up to a time after the last read(), with a switch that has not ended.
  SwitchTotals totals(int64_t perf_ns) const;

 private:
  int map_ring(size_t data_bytes);
  void add_switch(uint16_t flags, int64_t perf_ns, const ProcessClock& clock,
                  std::vector<Happening>& out);

  int32_t pid_ = 0;
  int32_t tid_ = 0;
  uint8_t* page_ = nullptr;
  size_t data_bytes_ = 0;
  bool may_grow_ = true;
  uint64_t position_ = 0;
  /// When the thread left its core, on perf's clock; 0 while it runs.
  int64_t out_since_ns_ = 0;
  bool out_preempted_ = false;
  SwitchTotals totals_;
};

}  // namespace lagline::observer
