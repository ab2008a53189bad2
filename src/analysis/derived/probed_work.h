// A thread's computation, look by look, beside the time that the speed probe took.
#pragma once

#include <optional>
#include <vector>

#include "format/catalog.h"
#include "format/timeline_records.h"

namespace lagline::analysis {

/// What a thread computed between two looks.
struct ProbedWork {
  float log_probe = 0;
  float work_s = 0;
  /// The logarithm of what its recurring code took, over that code's mean in this run.
  std::optional<float> log_pace;
};

/// Of one rank's main thread, in time order.
using ProbedRank = std::vector<ProbedWork>;

/// Takes the records of a timeline, and pairs one thread's slices with its looks.
class ProbedWorkReader {
 public:
  ProbedWorkReader(const format::Catalog& catalog, uint32_t thread)
      : catalog_(catalog), thread_(thread) {}

  void read(const format::RawRecord& record);
  ProbedRank finish() const;

 private:
  struct Work {
    format::Time time = 0;
    double all_s = 0;
    /// The part in code that recurs, and what that code's passes take on average.
    double recurring_s = 0;
    double usual_s = 0;
  };

  struct Probe {
    format::Time until = 0;
    float log_time = 0;
    bool is_undisturbed = false;
  };

  void add_row(const format::SliceRow& row, Work& work) const;

  const format::Catalog& catalog_;
  uint32_t thread_;
  bool is_own_slice_ = false;
  std::vector<Work> slices_;
  std::vector<Probe> probes_;
};

}  // namespace lagline::analysis
