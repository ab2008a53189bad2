#include "probes/cuda/timeline.h"

#include "probes/cuda/device_beats.h"
#include "probes/cuda/device_rounds.h"
#include "probes/cuda/host_samples.h"
#include "probes/cuda/idle_log.h"

namespace lagline::cuda {
namespace {

using format::GpuSliceRow;
using format::kMaxGpuClasses;

constexpr size_t kMaxPending = 1 << 18;
/// About 4 KB a second for a busy device.
constexpr size_t kRowsPerSlice = 24;

struct DeviceLogs {
  IdleLog idle;
  DeviceRounds rounds;
};

struct DeviceTrack {
  format::GpuSlice slice;
  /// The latest end of any operation but communication. `slice.end` is that of any operation.
  Time computed_until;
  UntimedWork untimed_before;
  /// Its recent share of waiting for the host, between stalls.
  float starved_share;
  /// Nothing is known of the time since `slice.end`.
  bool broken;
  uint32_t active_count;
  /// The classes that have a row in the open slice.
  uint16_t* active;
  DeviceLogs* logs;
};

Lock timeline_lock;
TimedOperation* pending;
size_t pending_count;
/// By class; a class belongs to one device.
GpuSliceRow* open_rows;
constinit DeviceTrack tracks[format::kMaxGpuDevices] = {};
DeviceLoad load_so_far;
Time slice_ticks;

void add_to_row(GpuSliceRow& row, const GpuSliceRow& more) {
  row.count += more.count;
  row.time += more.time;
  row.queued += more.queued;
  row.bytes += more.bytes;
}

void close_slice(DeviceTrack& track) {
  format::GpuSlice& slice = track.slice;
  if (slice.end == slice.begin && track.active_count == 0) return;
  uint16_t* const end = track.active + track.active_count;
  uint16_t* const last_own = std::min(end, track.active + kRowsPerSlice);
  const auto weight = [](uint16_t id) { return open_rows[id].time + open_rows[id].queued; };
  std::nth_element(track.active, last_own, end,
                   [&](uint16_t left, uint16_t right) { return weight(left) > weight(right); });

  // One batch, so that no other thread's record comes between a slice and its rows.
  Batch batch(format::Stream::timeline);
  batch.add(slice);
  GpuSliceRow others;
  for (const uint16_t* id = track.active; id != end; ++id) {
    if (id < last_own) {
      batch.add(open_rows[*id]);
    } else {
      add_to_row(others, open_rows[*id]);
    }
    open_rows[*id] = {};
  }
  if (others.count > 0) batch.add(others);
  track.logs->idle.write(batch);
  add_beats({track.active, end}, batch);

  if (const Time sampled = slice.end - slice.begin - slice.unseen - slice.stalled; sampled > 0)
    track.starved_share = static_cast<float>(slice.starved - slice.stalled) / sampled;
  load_so_far.seen += slice.end - slice.begin - slice.unseen;
  load_so_far.starved += slice.starved;
  track.active_count = 0;
  slice = {.device = slice.device, .begin = slice.end, .end = slice.end};
}

/// The time before an operation, in three parts: with work that has no record, with none, and with
/// the operation submitted.
struct Gap {
  Time drained;
  Time ready;
  /// That work was only kernels that were counted.
  bool is_skipped;
};

Gap gap_before(DeviceTrack& track, const TimedOperation& operation) {
  const UntimedWork before = track.untimed_before;
  const UntimedWork& now = operation.call_begin != 0 ? operation.untimed_before : before;
  track.untimed_before = now;
  const bool is_unknown = std::exchange(track.broken, false) || now.unknowns != before.unknowns;
  const bool is_skipped = !is_unknown && now.expected != before.expected;
  if (is_unknown || is_skipped) track.logs->rounds.interrupt();
  const Time since = std::min(track.slice.end, operation.begin);
  const Time ready = operation.call_end == 0
                         ? operation.begin
                         : std::clamp(operation.call_end, since, operation.begin);
  if (!is_unknown && !is_skipped) return {since, ready, false};
  const Time drained = std::max(since + std::abs(now.expected - before.expected), now.until);
  if (is_skipped && ready - drained >= least_stall()) return {drained, ready, true};
  return {operation.begin, operation.begin, is_skipped};
}

/// Accounts for the idle time before an operation. Returns the part for which it was queued.
Time add_gap(DeviceTrack& track, const TimedOperation& operation) {
  format::GpuSlice& slice = track.slice;
  const auto [drained, ready, is_skipped] = gap_before(track, operation);
  if (operation.begin <= slice.end) return 0;

  const bool long_gap = operation.begin - slice.end > slice_ticks;
  if (long_gap) close_slice(track);
  slice.unseen += drained - slice.end;
  if (is_skipped) {
    slice.skipped += drained - slice.end;
    credit_idle_time(operation.device, operation.host_thread, slice.end, drained,
                     track.starved_share);
  }
  track.logs->idle.add(slice.end, drained, is_skipped ? IdleLog::kSkipped : IdleLog::kUnseen);
  slice.starved += ready - drained;
  slice.stalled += ready - drained >= least_stall() ? ready - drained : 0;
  if (ready > drained) credit_idle_time(operation.device, operation.host_thread, drained, ready, 1);
  track.logs->idle.add(drained, ready, IdleLog::kStarved);
  slice.end = ready;
  if (long_gap) close_slice(track);
  track.logs->idle.add(ready, operation.begin, IdleLog::kOccupied);
  slice.queued += operation.begin - ready;
  slice.end = operation.begin;
  return operation.begin - ready;
}

void add_busy_time(DeviceTrack& track, const TimedOperation& operation) {
  format::GpuSlice& slice = track.slice;
  const Time newly_busy = std::max<Time>(operation.end - slice.end, 0);
  Time newly_computing = 0;
  if (!operation.communication) {
    newly_computing =
        std::max<Time>(operation.end - std::max(track.computed_until, operation.begin), 0);
    track.computed_until = std::max(track.computed_until, operation.end);
  }
  track.logs->idle.add(slice.end, slice.end + newly_busy,
                       operation.is_pageable ? IdleLog::kPageable : IdleLog::kOccupied);
  slice.busy += newly_busy;
  slice.communication += newly_busy - newly_computing;
  slice.end += newly_busy;
}

void take_operation(const TimedOperation& operation) {
  DeviceTrack& track = tracks[operation.device];
  if (track.active == nullptr) {
    if (track.logs == nullptr) track.logs = reserve_array<DeviceLogs>(1);
    if (track.logs != nullptr) track.active = reserve_array<uint16_t>(kMaxGpuClasses);
    if (track.active == nullptr) return recorder::count_dropped(1);
    track.logs->idle.set_device(operation.device);
    track.slice = {.device = operation.device, .begin = operation.begin, .end = operation.begin};
    track.untimed_before = operation.untimed_before;
  }
  // Operations that overlap stay in one slice, unless that would make it far too long.
  const bool overlaps = operation.begin < track.slice.end;
  if (std::min(operation.begin, track.slice.end) - track.slice.begin >=
      (overlaps ? 2 : 1) * slice_ticks) {
    close_slice(track);
  }
  const Time queued = add_gap(track, operation);
  track.logs->rounds.add(operation, track.computed_until);
  add_busy_time(track, operation);
  if (operation.is_kernel) note_beat(operation.gpu_class, operation.end);

  GpuSliceRow& row = open_rows[operation.gpu_class];
  if (row.count == 0) track.active[track.active_count++] = operation.gpu_class;
  row.gpu_class = operation.gpu_class;
  add_to_row(row, {0, 1, operation.end - operation.begin, queued, operation.bytes});
}

void write_events(std::span<const TimedOperation> operations) {
  Batch batch(format::Stream::timeline);
  for (const TimedOperation& operation : operations) {
    batch.add(format::GpuEvent{
        .gpu_class = operation.gpu_class,
        .stream = operation.stream,
        .begin = operation.begin,
        .duration = operation.end - operation.begin,
        .latency = operation.call_begin != 0 ? operation.begin - operation.call_begin : 0,
        .region = operation.region,
        .bytes = operation.bytes});
  }
}

/// Takes the pending operations that began before `settled`, and at least `minimum` of them.
void take_pending(Time settled, size_t minimum) {
  TimedOperation* const end = pending + pending_count;
  const auto earlier = [](const TimedOperation& left, const TimedOperation& right) {
    return left.begin < right.begin;
  };
  if (!std::is_sorted(pending, end, earlier)) std::sort(pending, end, earlier);
  TimedOperation* const rest = std::partition_point(
      pending + minimum, end, [&](const TimedOperation& next) { return next.begin < settled; });
  std::for_each(pending, rest, take_operation);
  if (recorder::tracing()) write_events({pending, rest});
  pending_count = std::copy(rest, end, pending) - pending;
}

}  // namespace

bool reserve_timeline() {
  slice_ticks = recorder::ticks_for_ns(format::kSliceNs);
  pending = reserve_array<TimedOperation>(kMaxPending);
  open_rows = reserve_array<GpuSliceRow>(kMaxGpuClasses);
  return pending != nullptr && open_rows != nullptr && reserve_beats();
}

void add_to_timeline(const TimedOperation& operation) {
  const Guard guard{timeline_lock};
  if (!guard) return recorder::count_dropped(1);
  if (pending_count == kMaxPending) take_pending(0, kMaxPending / 2);
  pending[pending_count++] = operation;
}

void advance_timeline(Time settled) {
  const Guard guard{timeline_lock};
  if (!guard) return;
  take_pending(settled, 0);
  for (DeviceTrack& track : tracks) {
    if (track.active == nullptr || track.slice.end >= settled - slice_ticks) continue;
    close_slice(track);
    track.logs->rounds.finish(track.computed_until);
  }
}

void break_timeline() {
  advance_timeline(INT64_MAX);
  if (const Guard guard{timeline_lock}) {
    for (DeviceTrack& track : tracks) track.broken = track.active != nullptr;
  }
}

void write_gap_totals(uint32_t budget) {
  if (const Guard guard{timeline_lock}) write_idle_hosts(budget);
}

DeviceLoad device_load() {
  const Guard guard{timeline_lock};
  return guard ? load_so_far : DeviceLoad{};
}

}  // namespace lagline::cuda
