// Puts a process's GPU operations in order, and sums them and the gaps between them into slices.
#pragma once

#include "probes/cuda/nccl_launches.h"
#include "probes/cuda/untimed_work.h"

namespace lagline::cuda {

struct TimedOperation {
  Time begin;
  Time end;
  /// When the call that submitted it began and returned. Both are 0 if that call was not seen.
  Time call_begin;
  Time call_end;
  uint64_t bytes;
  UntimedWork untimed_before;
  uint32_t stream;
  uint16_t gpu_class;
  uint16_t region;
  uint8_t device;
  uint8_t host_thread;
  bool communication;
  bool is_kernel;
  bool is_pageable;
  ExchangeTicket exchanges;
};

/// Sums over all devices since the start, for the stretches in which kernels were timed.
struct DeviceLoad {
  Time seen;
  Time starved;
};

bool reserve_timeline();
/// Operations may come in any order, until advance_timeline() has passed their beginning.
void add_to_timeline(const TimedOperation& operation);
/// Takes in the operations that began before `settled`, and writes the slices that are complete.
void advance_timeline(Time settled);
/// Takes in all, and has the time until each device's next operation count as unseen.
void break_timeline();
/// Writes up to `budget` changed totals of what the host did in the gaps.
void write_gap_totals(uint32_t budget);
DeviceLoad device_load();

}  // namespace lagline::cuda
