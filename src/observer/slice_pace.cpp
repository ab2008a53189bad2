#include "observer/slice_pace.h"

namespace lagline::observer {
namespace {

/// 25 MB an hour, which leaves room for the first minutes.
constexpr double kFileBytesPerNs = 7e-6;
constexpr int64_t kGrowthJudgedOverNs = 60'000'000'000;
constexpr int kMostDoublings = 3;

}  // namespace

void SlicePace::update(int64_t age_ns, uint64_t file_bytes) {
  if (age_ns - judged_age_ns_ < kGrowthJudgedOverNs) return;
  const double allowed = kFileBytesPerNs * static_cast<double>(age_ns - judged_age_ns_);
  const auto taken = static_cast<double>(file_bytes - judged_bytes_);
  if (taken > allowed && doublings_ < kMostDoublings) ++doublings_;
  if (taken < allowed / 2 && doublings_ > 0) --doublings_;
  judged_age_ns_ = age_ns;
  judged_bytes_ = file_bytes;
}

}  // namespace lagline::observer
