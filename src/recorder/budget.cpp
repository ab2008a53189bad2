#include "recorder/budget.h"

#include <algorithm>
#include <span>
#include <utility>

#include "recorder/thread_details.h"

namespace lagline::recorder {
namespace {

constexpr int64_t kBudgetWindowNs = 500'000'000;
constexpr int kTimePerBudget = 100;
/// What a timed call costs, with its bookkeeping.
constexpr int kReadingsPerCall = 3;
constexpr uint32_t kLongMemory = 16384;

constexpr int kReadings = 8;

/// Takes the thread's last call as the pattern.
void add_counted_site(Thread* thread) {
  CallBudget& budget = thread->details->budget;
  const format::Cell last = thread->last_cell->key.unpack(0);
  const KnownPath& path = *thread->path;
  if (budget.site_count == std::size(budget.sites) || last.site != path.site) return;
  format::LiveCell* cell = find_aside(thread, {.kind = format::CellKind::estimated,
                                               .site = path.site,
                                               .region = last.region,
                                               .object = last.object});
  if (cell == nullptr) return;
  CountedSite& site = budget.sites[budget.site_count++];
  site = {path, last.region, last.object, cell, &site, 1};
  for (size_t i = 0; i < KnownPath::kSlots; ++i) {
    if (path.slots[i].address == &path.slots[i].value)
      site.path.slots[i].address = &site.path.slots[i].value;
  }
  thread->last_counted = &site;
}

}  // namespace

bool is_over_budget(Thread* thread) {
  CallBudget& budget = thread->details->budget;
  const Time window = ticks_for_ns(kBudgetWindowNs);
  if (thread->last_end - budget.since > window) {
    budget.since = thread->last_end;
    budget.calls = 0;
  }
  budget.calls += kCallsPerCharge;
  const Time cost = format::time_of_readings(kReadings, 2, [] { return ticks(); }) * budget.calls *
                    kReadingsPerCall / kReadings;
  return cost * kTimePerBudget >= window;
}

void close_gap(Thread* thread) {
  add_step(thread, format::CellKind::region_begin, 0, thread->begin, {});
}

void close_long_gap(Thread* thread) {
  constexpr int64_t kLongestGapNs = 1'000'000'000;
  if (thread->begin - thread->last_end > ticks_for_ns(kLongestGapNs)) close_gap(thread);
}

void close_last_gap(Thread* thread) {
  const uintptr_t gate = thread->gate;
  if (!is_spared(thread) || (gate != kOpen && gate != kInCountedRegion) ||
      thread->details->was_paused)
    return;
  thread->gate = kSplitCall;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (gate == kInCountedRegion) {
    time_counted_regions(thread);
  } else if (thread->begin > thread->last_end) {
    close_gap(thread);
  }
  reopen_gate(thread);
}

void slow::charge_budget(Thread* thread) {
  thread->path->uncharged_calls = 0;
  if (!is_over_budget(thread) || (thread->extras & (kTraced | kListenedTo)) != 0) return;
  thread->gate = kIgnored;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  add_counted_site(thread);
  reopen_gate(thread);
}

CountedSite* slow::find_counted_site(Thread* thread, const Name& name, Caller caller,
                                     uint32_t object) {
  CallBudget& budget = thread->details->budget;
  for (CountedSite& site : std::span(budget.sites, budget.site_count)) {
    if (site.matches(thread, name, caller, object)) return thread->last_counted->successor = &site;
  }
  return nullptr;
}

/// A thread that makes no other call heeds pauses and the observer here.
CountedCall slow::begin_estimate(CountedSite* site, Caller caller) {
  const bool is_due = site->calls_until_timed == 0;
  if (is_due) site->calls_until_timed = kCallsPerEstimate;
  Thread* thread = begin_step(caller, site->path.name->domain);
  if (thread == nullptr) return {};
  if (thread->last_counted == nullptr || (thread->extras & kListenedTo) != 0) {
    forget_counted_sites(thread);
    reopen_gate(thread);
    return {};
  }
  close_long_gap(thread);
  site->cell->count.add(1);
  thread->last_counted = site;
  return {thread, site, kOpen, is_due ? ticks() : 0};
}

void slow::end_estimate(Thread* thread, CountedSite* site, Time begin) {
  const Time end = ticks();
  const Time time = (end - begin) - (ticks() - end);
  const Time brief = ticks_for_ns(kBriefCallNs);
  const bool is_long = time > brief;
  site->owed +=
      is_long && site->long_memory == 0 ? time : kCallsPerEstimate * (time < -brief ? 0 : time);
  if (site->owed > 0) site->cell->call.add(std::exchange(site->owed, 0));
  // Two in a row: the site's calls have grown long, and can afford to be timed.
  if (is_long && site->long_memory == kLongMemory) forget_counted_sites(thread);
  site->long_memory = is_long ? kLongMemory : std::max(site->long_memory, 1U) - 1;
}

void forget_counted_sites(Thread* thread) {
  thread->last_counted = nullptr;
  thread->details->budget.site_count = 0;
  thread->details->budget.calls = 0;
}

}  // namespace lagline::recorder
