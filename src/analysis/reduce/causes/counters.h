// What the CPU's counters saw of a lane, for the witnesses that rest on them.
#pragma once

#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {

/// In one bin, outside the kernel.
struct Counted {
  double user_s = 0;
  double instructions = 0;
  double cycles = 0;
  double cache_misses = 0;
  double stalled_cycles = 0;
};

class LaneCounters {
 public:
  LaneCounters(const Lane& lane, const std::vector<Look>& looks);

  const Counted& operator[](size_t bin) const { return counted_[bin]; }
  /// The counters cover the whole thread, so they speak of its measured work only where that is
  /// nearly all of its work. None if cycles were not counted.
  const std::vector<size_t>& usable_bins() const { return usable_; }
  double clock_hz() const { return clock_hz_; }
  /// A call that waits by spinning runs instructions too, though it hardly touches memory.
  bool spins(size_t bin) const;
  /// What the bin's work takes when quiet, with the work that is known to have been added.
  double known_work_s(size_t bin) const;
  /// The quiet count for each second of work, or 0.
  double usual(double Counted::*count) const;

  /// Claims `seconds(bin)` of each usable bin's unexplained excess.
  Testimony testify(std::string_view remark, const auto& seconds) const {
    Testimony testimony{std::vector<Claim>(counted_.size()), remark};
    for (const size_t bin : usable_) testimony.claims[bin].unexplained_s = seconds(bin);
    return testimony;
  }

 private:
  const Lane& lane_;
  std::vector<Counted> counted_;
  std::vector<size_t> usable_;
  double clock_hz_ = 0;
};

}  // namespace lagline::analysis
