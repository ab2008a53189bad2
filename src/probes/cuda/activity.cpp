#include "probes/cuda/activity.h"

#include "probes/cuda/ledger.h"
#include "probes/cuda/process_record.h"
#include "probes/cuda/submissions.h"
#include "probes/cuda/timeline.h"
#include "probes/cuda/timing.h"

namespace lagline::cuda {
namespace {

using format::GpuWork;

/// Larger buffers make gaps on the GPU when they are handed over.
constexpr size_t kLargestBuffer = 256 << 10;
constexpr size_t kSmallestBuffer = 8 << 10;
/// A host that runs far ahead of its GPU needs them all, and so gets most of them in full size.
constexpr size_t kMaxBuffers = 512;
/// A kernel that runs longer no longer holds the timeline back.
constexpr int64_t kLongestHoldMs = 30'000;
/// The GPU's times are only fitted to the clock. Those further out were fitted to another.
constexpr int64_t kClockSlackMs = 1000;

struct ActivityBuffer {
  std::atomic<uint8_t*> memory;
  /// 0 while it is not lent.
  std::atomic<Time> lent_since;
};

ActivityBuffer activity_buffers[kMaxBuffers];
std::atomic<size_t> next_buffer_bytes{2 * kSmallestBuffer};
/// No time in a record is earlier. While CUPTI has another clock, none is right.
std::atomic<Time> earliest_time{INT64_MAX};
Lock parse_lock;
/// Of the buffer that is being parsed.
Time latest_time;

/// When and where an operation ran.
struct Execution {
  uint64_t start;
  uint64_t end;
  uint32_t stream;
  uint32_t correlation;
};

/// Whether the launch's callback has counted this kernel already.
bool counted_by_callback(Submission* submission) {
  Claim claim = Claim::none;
  const bool first =
      submission != nullptr && submission->claim.compare_exchange_strong(claim, Claim::by_record);
  if (claim == Claim::by_callback) return true;
  if (!first || !submission->announced) forbid_sampling();
  return false;
}

void add_operation(const Operation& operation, const Execution& execution) {
  Submission* submission = find_submission(execution.correlation);
  const uint32_t region = submission != nullptr ? submission->region : 0;
  const ClassSummary summary = classify(operation, submission != nullptr ? submission->site : 0);
  if (summary.id == 0) return recorder::count_dropped(1);
  const bool counted = operation.work == GpuWork::kernel && counted_by_callback(submission);

  // It had not finished when it was fetched, CUPTI had no room for its times, or it met a handover.
  if (execution.start == 0 || execution.end < execution.start ||
      static_cast<Time>(execution.start) < earliest_time ||
      execution.end > static_cast<uint64_t>(latest_time)) {
    if (!counted) add_untimed(summary.id, region, 1, operation.bytes);
    return;
  }
  TimedOperation timed{.begin = static_cast<Time>(execution.start),
                       .end = static_cast<Time>(execution.end),
                       .bytes = operation.bytes,
                       .stream = execution.stream,
                       .gpu_class = static_cast<uint16_t>(summary.id),
                       .region = static_cast<uint16_t>(region),
                       .device = static_cast<uint8_t>(operation.device),
                       .communication = summary.communication,
                       .is_kernel = operation.work == GpuWork::kernel,
                       .is_pageable = operation.is_pageable};
  if (submission != nullptr) {
    timed.call_begin = submission->begin;
    timed.call_end = submission->end.load(std::memory_order_relaxed);
    timed.untimed_before = submission->untimed_before;
    timed.host_thread = submission->host_thread;
    add_line_time(submission->line, summary.name, timed.end - timed.begin);
    // A graph's other kernels and copies share its call.
    if (summary.communication || submission->exchanges.is_copy) {
      timed.exchanges = submission->exchanges;
      timed.communication = true;
    }
  }
  if (summary.communication && timed.exchanges.count == 0) {
    timed.exchanges =
        exchange_of_kernel(operation.name, submission != nullptr && submission->is_unknown_graph);
  }
  if (!counted) add_timed(operation, summary.id, region, timed.stream, timed.end - timed.begin);
  add_to_timeline(timed);
}

void add_kernel(const nvidia::KernelActivity& kernel) {
  add_operation({.device = kernel.device,
                 .name = kernel.name,
                 .grid = {kernel.grid[0], kernel.grid[1], kernel.grid[2]},
                 .block = {kernel.block[0], kernel.block[1], kernel.block[2]},
                 .dynamic_shared_bytes = kernel.dynamic_shared_bytes,
                 .registers = kernel.registers,
                 .static_shared_bytes = kernel.static_shared_bytes,
                 .local_bytes = kernel.local_bytes_per_thread},
                {kernel.start, kernel.end, kernel.stream, kernel.correlation});
}

/// 0 for a kind of record that the probe never asks for.
uint32_t correlation_of(const nvidia::ActivityKind* record) {
  const auto* transfer = reinterpret_cast<const nvidia::TransferActivity*>(record);
  switch (*record) {
    case nvidia::kKernelActivity:
      return reinterpret_cast<const nvidia::KernelActivity*>(record)->correlation;
    case nvidia::kPeerCopyActivity:
      return transfer->peer_correlation;
    case nvidia::kCopyActivity:
    case nvidia::kMemsetActivity:
      return transfer->correlation;
    default:
      return 0;
  }
}

void add_transfer(const nvidia::TransferActivity& transfer) {
  static constexpr const char* kCopyNames[] = {
      "memcpy",      "memcpy HtoD", "memcpy DtoH", "memcpy HtoA", "memcpy AtoH", "memcpy AtoA",
      "memcpy AtoD", "memcpy DtoA", "memcpy DtoD", "memcpy HtoH", "memcpy PtoP"};
  const bool is_memset = transfer.kind == nvidia::kMemsetActivity;
  const size_t direction = transfer.direction < std::size(kCopyNames) ? transfer.direction : 0;
  add_operation({.work = is_memset ? GpuWork::memset : GpuWork::copy,
                 .device = transfer.device,
                 .name = is_memset ? "memset" : kCopyNames[direction],
                 .bytes = transfer.bytes,
                 .is_pageable = !is_memset && (transfer.source_memory == nvidia::kPageableMemory ||
                                               transfer.target_memory == nvidia::kPageableMemory)},
                {transfer.start, transfer.end, transfer.stream, correlation_of(&transfer.kind)});
}

void parse_buffer(uint8_t* memory, size_t used_bytes) {
  const Guard guard{parse_lock};
  if (!guard) return recorder::count_dropped(1);
  latest_time = recorder::ticks() + ticks_for_ms(kClockSlackMs);
  const nvidia::ActivityKind* record = nullptr;
  while (used_bytes > 0 && cupti.next_record(memory, used_bytes, &record) == 0) {
    switch (*record) {
      case nvidia::kKernelActivity:
        add_kernel(*reinterpret_cast<const nvidia::KernelActivity*>(record));
        break;
      case nvidia::kCopyActivity:
      case nvidia::kPeerCopyActivity:
      case nvidia::kMemsetActivity:
        add_transfer(*reinterpret_cast<const nvidia::TransferActivity*>(record));
        break;
      case nvidia::kJitActivity:
        note_jit(*reinterpret_cast<const nvidia::JitActivity*>(record));
        break;
      default:
        break;
    }
  }
}

/// A GPU that is never idle gives a buffer back only once it is full, so the size follows the rate.
void adapt_buffer_size(Time lent_for, bool nearly_full) {
  const size_t bytes = next_buffer_bytes;
  if (lent_for > ticks_for_ms(500)) {
    next_buffer_bytes = std::max(bytes / 2, kSmallestBuffer);
  } else if (nearly_full && lent_for < ticks_for_ms(200)) {
    next_buffer_bytes = std::min(bytes * 2, kLargestBuffer);
  }
}

void count_dropped_records() {
  size_t dropped = 0;
  if (cupti.dropped_records(nullptr, 0, &dropped) != 0 || dropped == 0) return;
  recorder::count_dropped(dropped);
  add_caveat("CUPTI dropped records, so some counts are too low");
}

}  // namespace

void share_buffers_among_threads() {
  // That keeps the records nearly in order. Before CUDA 12.3 there is no other way, and this fails.
  uint8_t per_thread = 0;
  size_t bytes = sizeof per_thread;
  cupti.set_attribute(nvidia::kPerThreadBuffersAttribute, &bytes, &per_thread);
}

Status use_own_clock() {
  earliest_time = recorder::ticks() - ticks_for_ms(kClockSlackMs);
  return cupti.set_clock([] { return static_cast<uint64_t>(recorder::ticks()); });
}

void use_other_clock(uint64_t (*clock)()) {
  earliest_time = INT64_MAX;
  cupti.set_clock(clock);
}

void lend_buffer(uint8_t** memory, size_t* bytes, size_t* max_records) {
  const KeepErrno kept;
  *memory = nullptr;
  *bytes = *max_records = 0;
  const Time now = recorder::ticks();
  for (ActivityBuffer& buffer : activity_buffers) {
    Time vacant = 0;
    if (!buffer.lent_since.compare_exchange_strong(vacant, now)) continue;
    if (buffer.memory == nullptr) buffer.memory = reserve_array<uint8_t>(kLargestBuffer);
    *memory = buffer.memory;
    if (*memory == nullptr) {
      buffer.lent_since = 0;
    } else {
      const bool many_are_out = &buffer >= activity_buffers + kMaxBuffers / 8;
      *bytes = many_are_out ? kLargestBuffer : next_buffer_bytes.load();
    }
    return;
  }
}

bool is_own_buffer(const uint8_t* memory) {
  return memory != nullptr &&
         std::ranges::any_of(activity_buffers,
                             [&](const ActivityBuffer& buffer) { return buffer.memory == memory; });
}

void take_buffer(uint8_t* memory, size_t bytes, size_t used_bytes) {
  parse_buffer(memory, used_bytes);
  for (ActivityBuffer& buffer : activity_buffers) {
    if (buffer.memory != memory) continue;
    adapt_buffer_size(recorder::ticks() - buffer.lent_since.exchange(0), used_bytes > bytes / 2);
    break;
  }
}

size_t without_records_until(uint32_t correlation, uint8_t* memory, size_t used_bytes) {
  // The numbers wrap round in a long run.
  constexpr uint32_t kFarthestBack = 1 << 24;
  const auto is_stray = [&](const nvidia::ActivityKind* record) {
    const uint32_t own = correlation_of(record);
    return own != 0 && correlation - own < kFarthestBack;
  };
  const nvidia::ActivityKind* before = nullptr;
  const nvidia::ActivityKind* record = nullptr;
  while (used_bytes > 0 && cupti.next_record(memory, used_bytes, &record) == 0) {
    if (!is_stray(record)) {
      before = record;
      continue;
    }
    const size_t begin = reinterpret_cast<const uint8_t*>(record) - memory;
    const size_t end = cupti.next_record(memory, used_bytes, &record) == 0
                           ? reinterpret_cast<const uint8_t*>(record) - memory
                           : used_bytes;
    std::memmove(memory + begin, memory + end, used_bytes - end);
    used_bytes -= end - begin;
    record = before;
  }
  return used_bytes;
}

bool has_lent_buffers() {
  return std::ranges::any_of(activity_buffers,
                             [](const ActivityBuffer& buffer) { return buffer.lent_since != 0; });
}

void flush_activity(bool forced) {
  cupti.flush(forced ? nvidia::kForcedFlush : 0);
  count_dropped_records();
}

Time activity_settled_until(Time now) {
  Time settled = now;
  for (const ActivityBuffer& buffer : activity_buffers) {
    const Time lent_since = buffer.lent_since;
    if (lent_since != 0) settled = std::min(settled, lent_since);
  }
  return std::max(settled - ticks_for_ms(kSettlingMs), now - ticks_for_ms(kLongestHoldMs));
}

}  // namespace lagline::cuda
