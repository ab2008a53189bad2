// How long a process's slices are. They grow while its file grows too fast, since a long run is
// analysed in wide bins anyway.
#pragma once

#include <cstdint>

namespace lagline::observer {

class SlicePace {
 public:
  /// Takes the process's age, and the size of its file.
  void update(int64_t age_ns, uint64_t file_bytes);
  uint32_t looks_per_slice() const { return 1U << doublings_; }

 private:
  int doublings_ = 0;
  int64_t judged_age_ns_ = 0;
  uint64_t judged_bytes_ = 0;
};

}  // namespace lagline::observer
