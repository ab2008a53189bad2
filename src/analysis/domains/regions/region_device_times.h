// What the GPUs spent on the work that was launched within each of a process's regions.
#pragma once

#include <map>
#include <vector>

#include "format/catalog.h"
#include "format/gpu_records.h"

namespace lagline::analysis {

class RegionDeviceTimes {
 public:
  /// Takes any record of the catalog.
  void read(const format::RawRecord& record) {
    if (const auto total = record.as<format::GpuTotal>()) {
      totals_[{total->region, total->gpu_class}] = *total;
    }
  }

  struct Work {
    double time_s = 0;
    /// Operations that `time_s` does not cover.
    uint64_t untimed = 0;
  };

  /// By region id, each with the regions within it. Leaves this object empty.
  std::vector<Work> take(const format::Catalog& catalog) {
    std::vector<Work> work(catalog.regions.size());
    for (const auto& [key, total] : totals_) {
      if (total.region >= work.size() || total.time < 0) continue;
      work[total.region].time_s += total.time * 1e-9;
      work[total.region].untimed += total.untimed;
    }
    for (size_t id = work.size(); id-- > 1;) {
      work[catalog.regions[id].parent].time_s += work[id].time_s;
      work[catalog.regions[id].parent].untimed += work[id].untimed;
    }
    totals_.clear();
    return work;
  }

 private:
  std::map<std::pair<uint32_t, uint32_t>, format::GpuTotal> totals_;
};

}  // namespace lagline::analysis
