// The classes of GPU operations and their exact totals. Any thread may call these.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// What an operation was, from CUPTI's record or from the call that launched it.
struct Operation {
  format::GpuWork work = format::GpuWork::kernel;
  uint32_t device = 0;
  /// A kernel's symbol, or a literal such as "memcpy HtoD".
  const char* name = nullptr;
  format::GpuExtent grid;
  format::GpuExtent block;
  uint32_t dynamic_shared_bytes = 0;
  uint64_t bytes = 0;
  /// Only a record tells these.
  uint32_t registers = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t local_bytes = 0;
  bool is_pageable = false;
};

struct ClassSummary {
  /// 0 if the ledger could not be locked.
  uint32_t id = 0;
  uint32_t name = 0;
  bool communication = false;
};

bool reserve_ledger();
/// Defines the class if it is new.
ClassSummary classify(const Operation& operation, uint32_t site);

void add_timed(const Operation& operation, uint32_t gpu_class, uint32_t region, uint32_t stream,
               Time duration);
void add_untimed(uint32_t gpu_class, uint32_t region, uint64_t count, uint64_t bytes);
/// What one more launch will take. 0 unless it has been timed often, and is short. Takes no lock.
Time predicted_time(uint32_t gpu_class);

/// Writes up to `budget` of the totals that have changed.
void write_totals(uint32_t budget);
/// Its first records may be seconds away, and it should be witnessed from the start.
void note_device_in_use(uint32_t device);
/// A bit for each device that has had an operation.
uint32_t devices_in_use();
uint32_t class_count();

}  // namespace lagline::cuda
