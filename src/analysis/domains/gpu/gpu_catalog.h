// The GPU records of one process's catalog, with their text copied.
#pragma once

#include <tuple>

#include "analysis/model/gpu_profile.h"
#include "format/decoder.h"
#include "format/gpu_records.h"

namespace lagline::analysis {

struct GpuCatalog {
  struct Line {
    uint32_t caller = 0;
    Frame frame;
  };

  /// By device. Only the identity and the counters' fields are set.
  std::map<uint32_t, GpuUse> devices;
  std::set<uint32_t> counted_devices;
  std::map<uint32_t, format::GpuClass> classes;
  /// By class and region.
  std::map<std::pair<uint32_t, uint32_t>, format::GpuTotal> totals;
  /// By device and stream.
  std::map<std::pair<uint32_t, uint32_t>, format::GpuStream> streams;
  std::map<std::tuple<uint32_t, uint32_t, bool, uint32_t>, format::GpuIdleHost> idle_hosts;
  std::map<uint32_t, Line> lines;
  /// By name and line.
  std::map<std::pair<uint32_t, uint32_t>, format::Time> line_times;
  std::map<std::string, GpuFile> files;
  std::optional<format::GpuProcess> process;

  /// Skips records of other types, and those that no probe can have written.
  void add(const format::RawRecord& record);
};

}  // namespace lagline::analysis
