#include "probes/cuda/submissions.h"

#include "probes/cuda/host_samples.h"

namespace lagline::cuda {
namespace {

constexpr uint64_t kLogEntries = 1 << 17;
/// Threads number their calls a moment before they log them, so the log is only nearly in order.
constexpr uint64_t kLogDisorder = 64;

Submission* submission_log;
std::atomic<uint64_t> submissions_logged;
uint64_t last_found;
uint64_t log_touched_until;

Submission& log_entry(uint64_t position) { return submission_log[position % kLogEntries]; }

bool log_holds(uint64_t position, uint32_t correlation) {
  if (log_entry(position).correlation.load(std::memory_order_acquire) != correlation) return false;
  last_found = position;
  return true;
}

}  // namespace

bool reserve_submissions() {
  submission_log = reserve_array<Submission>(kLogEntries);
  return submission_log != nullptr;
}

Submission* add_submission(uint32_t correlation, uint32_t site, Time begin) {
  const uint64_t position = submissions_logged.fetch_add(1, std::memory_order_relaxed);
  if (position == 0) renew_exit_handler();
  Submission& entry = log_entry(position);
  entry.untimed_before = untimed_work();
  entry.begin = begin;
  entry.end.store(0, std::memory_order_relaxed);
  entry.site = site;
  entry.region = recorder::current_region();
  entry.host_thread = watch_this_thread();
  entry.announced = entry.is_unknown_graph = false;
  entry.line = draw_launch(begin);
  entry.exchanges = {};
  entry.claim.store(Claim::none, std::memory_order_relaxed);
  entry.correlation.store(correlation, std::memory_order_release);
  return &entry;
}

Submission* find_submission(uint32_t correlation) {
  if (correlation == 0) return nullptr;
  if (log_holds(last_found + 1, correlation) || log_holds(last_found, correlation)) {
    return &log_entry(last_found);
  }
  const uint64_t end = submission_count();
  const uint64_t begin = end - std::min(end, kLogEntries);
  uint64_t low = begin;
  for (uint64_t high = end; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    // The numbers wrap round in a long run.
    const auto distance = static_cast<int32_t>(log_entry(middle).correlation - correlation);
    if (distance < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  for (uint64_t step = 0; step < kLogDisorder; ++step) {
    if ((low + step < end && log_holds(low + step, correlation)) ||
        (low > begin + step && log_holds(low - step - 1, correlation))) {
      return &log_entry(last_found);
    }
  }
  return nullptr;
}

void touch_log_ahead() {
  constexpr uint64_t kEntriesPerPage = 4096 / sizeof(Submission);
  const uint64_t wanted = std::min(2 * submission_count(), kLogEntries);
  for (; log_touched_until < wanted; log_touched_until += kEntriesPerPage) {
    log_entry(log_touched_until).correlation.fetch_add(0, std::memory_order_relaxed);
  }
}

uint64_t submission_count() { return submissions_logged.load(std::memory_order_relaxed); }

}  // namespace lagline::cuda
