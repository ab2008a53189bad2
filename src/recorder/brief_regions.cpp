#include "recorder/brief_regions.h"

#include <algorithm>
#include <utility>

#include "format/hash.h"
#include "recorder/hands_off.h"

namespace lagline::recorder {
namespace {

constexpr int64_t kLongRegionNs = 1'000'000;
/// Long ones take about a tenth of a second before a look meets one, and that is never counted.
constexpr int64_t kTimedAfterLongNs = 10'000'000'000;

RegionBudget& budget_of(Thread* thread) {
  RegionBudget& budget = thread->details->region_budget;
  if (std::exchange(thread->region_budget, &budget) == nullptr) {
    budget.last_look = &thread->details->recording->live->progress.alive_ticks;
    budget.regions_until_timed = budget.count = 1;
    budget.regions[0].outer = CountedRegion::kTimedAgain;
  }
  return budget;
}

/// Of several, only the last is known. They come at a steady pace unless the observer is held up,
/// and the thread's last reading of the clock bounds that error.
Time first_look_after(Time look, const Thread* thread) {
  const Time last = thread->region_budget->last_look->get();
  const Time pace = ticks_for_ns(format::kSliceNs);
  return look != 0 && last - look > pace * 3 / 2 ? std::max(look + pace, thread->begin) : last;
}

/// Takes the thread's last step, the end of a region that began at `path`, as the pattern.
bool spare_region(Thread* thread, KnownPath& path) {
  const uint32_t outer = region_of(thread->place);
  format::LiveCell* cell =
      find_aside(thread, {.kind = format::CellKind::estimated, .site = path.site, .region = outer});
  if (cell == nullptr) return false;
  RegionBudget& budget = budget_of(thread);
  CountedRegion* region =
      std::ranges::find(budget.regions, budget.regions + budget.count, cell, &CountedRegion::cell);
  if (region == std::end(budget.regions) || thread->last_end < region->timed_until) return false;
  if (region->cell == nullptr) ++budget.count;
  *region = {cell, path.name, region_of(thread->last_cell->key.place), outer};
  path.counted_region = region - budget.regions;
  return true;
}

}  // namespace

bool slow::charge_for_region(Thread* thread, KnownPath& path, const format::LiveCell& inside,
                             Caller caller) {
  path.uncharged_calls = 0;
  const bool is_brief =
      inside.gap.get() < static_cast<Time>(inside.count.get()) * ticks_for_ns(kBriefCallNs);
  if (thread->last_cell->key.unpack(0).kind != format::CellKind::region_end || !is_brief ||
      (thread->extras & kWantsEveryStep) != 0 || !is_over_budget(thread)) {
    return false;
  }
  set_gate(thread, caller.sp);
  const bool is_spared = spare_region(thread, path);
  set_gate(thread, kOpen);
  return is_spared;
}

bool slow::begin_counted_region(Thread* thread, const Name& name, Caller caller) {
  RegionBudget& budget = *thread->region_budget;
  const bool is_due = budget.regions_until_timed == 0;
  if (is_due) {
    // A fixed count would fall into step with a loop of as many regions.
    budget.random = format::mix(budget.random, kCallsPerEstimate);
    budget.regions_until_timed =
        kCallsPerEstimate / 2 + 1 + (budget.random >> 32) % kCallsPerEstimate;
  }
  // A thread that makes no step heeds pauses and the observer here.
  if (is_due && budget.depth == 0) {
    set_gate(thread, kOpen);
    if (begin_step(caller) == nullptr) return false;
    close_long_gap(thread);
  }
  KnownPath* path = thread->path->successor;
  if (!path->matches(name, caller) && thread->attention.load(std::memory_order_relaxed) != 0) {
    thread->begin = ticks();
    path = find_path(thread, name, caller);
  }
  RegionBudget::Open* open =
      path->matches(name, caller) ? open_counted_region(thread, path) : nullptr;
  if (open != nullptr && is_due) open->begin = ticks();
  set_gate(thread, budget.depth > 0 ? kInCountedRegion : kOpen);
  return open != nullptr;
}

void slow::estimate_region(const Thread* thread, const RegionBudget::Open& open) {
  const Time end = ticks();
  const Time reading = ticks() - end;
  // Unless it was timed, it is only known to have lasted since the look that it met.
  const Time time = end - (open.begin != 0 ? open.begin : first_look_after(open.look, thread));
  CountedRegion& region = *open.region;
  if (time > ticks_for_ns(kLongRegionNs)) {
    region.cell->call.add(time);
    region.outer = CountedRegion::kTimedAgain;
    region.timed_until = end + ticks_for_ns(kTimedAfterLongNs);
  } else if (open.begin != 0) {
    region.cell->call.add(kCallsPerEstimate * std::max<Time>(time - reading, 0));
    if (time > ticks_for_ns(kBriefCallNs)) region.outer = CountedRegion::kTimedAgain;
  }
}

void time_counted_regions(Thread* thread) {
  RegionBudget& budget = *thread->region_budget;
  const std::span<const RegionBudget::Open> all(budget.open, std::exchange(budget.depth, 0));
  if (all.empty() || is_hands_off()) return;
  for (const RegionBudget::Open& open : all) {
    if (open.begin != 0 || open.look != budget.last_look->get())
      slow::estimate_region(thread, open);
    open.region->outer = CountedRegion::kTimedAgain;
  }
  // The gap so far is that of the region around them.
  set_region(thread, region_of(all[0].region->cell->key.place));
  thread->begin = ticks();
  close_gap(thread);
  RegionStack& stack = thread->details->regions;
  for (const RegionBudget::Open& open : all) {
    if (stack.depth < RegionStack::kMaxDepth) {
      open_region(thread, 0, *open.region->name);
    } else {
      ++stack.too_deep;
    }
  }
}

}  // namespace lagline::recorder
