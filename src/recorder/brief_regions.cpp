#include "recorder/brief_regions.h"

#include <utility>

namespace lagline::recorder {
namespace {

constexpr uint32_t kRegionsPerHeeding = 64;
/// With fewer from one tick of the coarse clock to the next, they are no longer brief.
constexpr uint32_t kFewestRegionsPerTick = 32;
/// Each of these needs both ends of every region.
constexpr uint32_t kWantsEveryStep = kTraced | kListenedTo | kCounted;

static_assert(format::kMaxCells <= UINT16_MAX);

int64_t coarse_ns() { return clock_ns(CLOCK_MONOTONIC_COARSE); }

/// A signal handler's calls are then counted as those within any other.
void set_gate(Thread* thread, uintptr_t gate) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread->gate = gate;
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void settle_gate(Thread* thread) {
  set_gate(thread, thread->details->regions.counted > 0 ? kInCountedRegion : kOpen);
}

uint32_t region_below(const RegionStack& stack, uint32_t depth) {
  return depth > 0 ? stack.entries[depth - 1].id : 0;
}

/// Looks for pauses and the observer's wishes, which a thread that makes no step would miss.
bool heed(Thread* thread, Caller caller) {
  if (thread->gate == kOpen && ++thread->details->regions.unheeded >= kRegionsPerHeeding) {
    thread->details->regions.unheeded = 0;
    if (begin_step(caller) == nullptr) return false;
    reopen_gate(thread);
  }
  return thread->attention.load(std::memory_order_relaxed) != 0;
}

}  // namespace

void slow::charge_for_region(Thread* thread, KnownPath& path) {
  const format::LiveCell& ends = *thread->last_cell;
  const format::Cell last = ends.key.unpack(0);
  const auto count = static_cast<Time>(ends.count.get());
  path.uncharged_calls = 0;
  if (last.kind != format::CellKind::region_end || (thread->extras & kWantsEveryStep) != 0 ||
      ends.gap.get() > count * ticks_for_ns(kBriefCallNs) || !is_over_budget(thread)) {
    return;
  }
  set_gate(thread, kSplitCall);
  const format::LiveCell* cell = find_aside(
      thread,
      {.kind = format::CellKind::estimated, .site = path.site, .region = region_of(thread->place)});
  if (cell != nullptr) {
    path.counted_cell = cell - thread->cells;
    thread->counts_regions = true;
  }
  set_gate(thread, kOpen);
}

bool slow::begin_counted_region(Thread* thread, const Name& name, Caller caller) {
  if ((thread->gate != kOpen && thread->gate != kInCountedRegion) || !heed(thread, caller) ||
      (thread->extras & kWantsEveryStep) != 0) {
    return false;
  }
  set_gate(thread, kSplitCall);
  RegionStack& stack = thread->details->regions;
  KnownPath* path = thread->path->successor;
  if (!path->matches(name, caller)) [[unlikely]] {
    thread->begin = ticks();
    path = find_path(thread, name, caller);
  }
  format::LiveCell& cell = thread->cells[path->counted_cell];
  const bool is_counted = path->counted_cell != 0 && stack.depth < RegionStack::kMaxDepth &&
                          stack.counted < std::size(stack.open_counted) &&
                          region_of(cell.key.place) == region_of(thread->place);
  if (is_counted) [[likely]] {
    thread->path = path;
    cell.count.add(1);
    open_region(thread, path->site, name);
    stack.open_counted[stack.counted++] = {path, &cell, coarse_ns()};
  }
  settle_gate(thread);
  return is_counted;
}

bool slow::end_counted_region(Thread* thread, Domain domain, Role role) {
  set_gate(thread, kSplitCall);
  RegionStack& stack = thread->details->regions;
  // A signal handler's call may just have had it timed.
  const bool is_counted = stack.counted > 0 && stack.entries[stack.depth - 1].is_of(domain, role);
  if (is_counted) [[likely]] {
    const RegionStack::Counted& open = stack.open_counted[--stack.counted];
    ++stack.since_tick;
    if (const int64_t time_ns = coarse_ns() - open.since_ns; time_ns > 0) [[unlikely]] {
      open.cell->call.add(ticks_for_ns(time_ns));
      // The regions around it have met the same tick.
      const bool is_new_tick = std::exchange(stack.tick_ns, open.since_ns) != open.since_ns;
      if (is_new_tick && std::exchange(stack.since_tick, 0) < kFewestRegionsPerTick)
        open.path->counted_cell = 0;
    }
    set_region(thread, region_below(stack, --stack.depth));
  }
  settle_gate(thread);
  return is_counted;
}

void time_counted_regions(Thread* thread) {
  RegionStack& stack = thread->details->regions;
  const uint32_t counted = std::exchange(stack.counted, 0);
  const int64_t now_ns = coarse_ns();
  for (const RegionStack::Counted& open : std::span(stack.open_counted, counted)) {
    open.cell->call.add(ticks_for_ns(now_ns - open.since_ns));
    open.path->counted_cell = 0;
  }
  // The gap so far is that of the region around them.
  set_region(thread, region_below(stack, stack.depth - counted));
  thread->begin = ticks();
  add_step(thread, format::CellKind::region_begin, 0, thread->begin, {});
  set_region(thread, region_below(stack, stack.depth));
}

}  // namespace lagline::recorder
