// One device's slices and witnesses in memory, and the lane that they make.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "analysis/reduce/lane.h"
#include "format/gpu_records.h"

namespace lagline::analysis {

/// Times are seconds, and instants count from the run's start.
struct GpuRow {
  uint32_t gpu_class = 0;
  float count = 0;
  float time_s = 0;
  float queued_s = 0;
  float bytes = 0;
};

struct GpuInterval {
  double begin_s = 0;
  double end_s = 0;
  double busy_s = 0;
  double queued_s = 0;
  double starved_s = 0;
  double unseen_s = 0;
  double communication_s = 0;
  std::vector<GpuRow> rows;
};

/// What NVML said at one moment; see format::GpuWitness.
struct GpuReading {
  double time_s = 0;
  int32_t clock_mhz = format::kNotMeasured;
  uint32_t throttle = 0;
  int32_t neighbours = format::kNotMeasured;
  int32_t neighbour_percent = format::kNotMeasured;
  int32_t neighbour_pid = 0;
  std::string neighbour;
};

/// Joins neighbouring slices as a run gets long, so that its memory is bounded.
class GpuTimeline {
 public:
  void add_slice(const GpuInterval& slice);
  /// To the latest slice.
  void add_row(const GpuRow& row);
  void add_reading(GpuReading reading);

  const std::vector<GpuInterval>& intervals() const { return intervals_; }
  /// Those between two instants.
  std::span<const GpuReading> readings(double from_s, double to_s) const;

 private:
  std::vector<GpuInterval> intervals_;
  std::vector<GpuReading> readings_;
  double shortest_s_ = 0;
};

/// What the whole run says of a class.
struct GpuClassFacts {
  format::GpuWork work = format::GpuWork::kernel;
  /// Over all its timed operations.
  double mean_s = 0;
  uint64_t timed = 0;
};

/// Fills `lane` with the work that the device did and the time that it lost. `classes` is by id,
/// and `place_of` gives a class's key for `Lane::mark`. Returns the quiet duration of each steady
/// class of kernels.
std::map<uint32_t, double> fill_gpu_lane(const GpuTimeline& timeline,
                                         const std::vector<GpuClassFacts>& classes,
                                         const std::function<uint64_t(uint32_t)>& place_of,
                                         Lane& lane);

}  // namespace lagline::analysis
