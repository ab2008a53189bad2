// What was asked of each device's counters, who owns them, and what they have summed.
#pragma once

#include "probes/cuda/nvidia/settings.h"
#include "probes/cuda/probe.h"

namespace lagline::cuda {

/// Reads the list of counters. Returns false if there is none.
bool load_counter_requests();
bool is_asked_for(uint32_t device);

class DeviceCounters {
 public:
  /// Picks the device's metrics and tries to become its owner within the run. Only the first call
  /// does anything. Returns whether this process is to count them.
  bool claim(uint32_t device);
  /// Lets a later process of the run have them.
  void give_up();

  std::span<const char* const> metrics() const { return {metrics_, count_}; }
  /// Adds one stretch, with a value for each metric.
  void add(const double* values, Time time);
  /// Writes the sums that have changed. The `last` time, it returns what could not be given.
  Message write(bool last);

  uint32_t intervals() const { return record_.intervals; }
  bool held_by_another() const { return count_ > 0 && !record_.owner; }

 private:
  bool claimed_;
  bool changed_;
  format::GpuCounting record_;
  void* lock_mapping_;
  size_t count_;
  const char* metrics_[nvidia::kMaxCounters];
  double sums_[nvidia::kMaxCounters];
};

}  // namespace lagline::cuda
