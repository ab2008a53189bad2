#include "probes/cuda/upkeep.h"

#include "probes/cuda/activity.h"
#include "probes/cuda/api_calls.h"
#include "probes/cuda/counters.h"
#include "probes/cuda/devices.h"
#include "probes/cuda/handover.h"
#include "probes/cuda/launch_counts.h"
#include "probes/cuda/ledger.h"
#include "probes/cuda/process_record.h"
#include "probes/cuda/submissions.h"
#include "probes/cuda/timeline.h"
#include "probes/cuda/timing.h"
#include "recorder/hands_off.h"

namespace lagline::cuda {
namespace {

/// A flush takes the calling thread 30 to 200 microseconds.
constexpr int64_t kFlushEveryMs = 250;
/// Buffers may come far more often, and each step goes through all operations that are pending.
constexpr int64_t kTimelineEveryMs = 100;
constexpr int64_t kTotalsEveryMs = 1000;
/// About 3 KB each time. The rest wait for their turn, and all are written at the end.
constexpr uint32_t kTotalsEachTime = 160;

/// Turns that come at a steady rate, of which a few can be saved up. A program that works in short
/// bursts then has each burst written at its end, and not only when the next one comes.
class Turns {
 public:
  static constexpr int kMostSaved = 16;

  bool has_one(Time now) const { return now >= next_.load(std::memory_order_relaxed); }
  void take(Time now, Time period) {
    next_ = std::max<Time>(next_, now - kMostSaved * period) + period;
  }

 private:
  std::atomic<Time> next_;
};

Lock upkeep_lock;
Time timeline_due;
Turns flush_turns;
Turns totals_turns;
/// When a flush is due even without a wait, unless a buffer comes first.
std::atomic<Time> flush_due;
/// The calls that had been submitted at the last flush after a wait.
std::atomic<uint64_t> submissions_flushed;

void write_catalog(uint32_t budget) {
  settle_launch_counts();
  write_totals(budget);
  write_gap_totals(budget / 8);
  write_line_totals(budget / 2);
  recorder::write_exchanges();
  list_new_libraries();
  write_process_record();
}

void tend(Time now) {
  flush_due = now + ticks_for_ms(kFlushEveryMs);
  if (!upkeep_lock.try_acquire()) return;
  if (now >= timeline_due) {
    timeline_due = now + ticks_for_ms(kTimelineEveryMs);
    advance_timeline(activity_settled_until(now));
    judge_load(now);
    touch_log_ahead();
  }
  if (totals_turns.has_one(now) && !recorder::has_backlog()) {
    totals_turns.take(now, ticks_for_ms(kTotalsEveryMs));
    write_catalog(kTotalsEachTime);
    write_counters(false);
  }
  upkeep_lock.release();
}

}  // namespace

void tend_after_buffer() {
  if (!recorder::is_hands_off()) tend(recorder::ticks());
}

void tend_after_call(Time now, bool waited) {
  const bool ends_burst =
      waited && flush_turns.has_one(now) && submission_count() != submissions_flushed;
  if (!ends_burst && now < flush_due.load(std::memory_order_relaxed)) return;
  if (capture_under_way() || recorder::is_hands_off()) return;
  const OwnCalls own;
  const Unrecorded unrecorded;
  const Time due = flush_due = now + ticks_for_ms(kFlushEveryMs);
  if (ends_burst) {
    flush_turns.take(now, ticks_for_ms(kFlushEveryMs));
    submissions_flushed = submission_count();
  }
  try_to_flush();
  describe_new_devices();
  // No buffer came, as while kernels are only counted.
  if (flush_due == due) tend(now);
}

void tend_in_full() {
  if (const Guard guard{upkeep_lock}) write_catalog(UINT32_MAX);
}

}  // namespace lagline::cuda
