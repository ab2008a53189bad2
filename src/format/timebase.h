// Converts a process's ticks to nanoseconds on its monotonic clock.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "format/block.h"

namespace lagline::format {

/// Interpolates between the clock readings in a file's block headers. With fewer than two
/// readings, a tick is a nanosecond.
class Timebase {
 public:
  /// Between two neighbouring readings, or beyond the first or the last.
  struct Segment {
    int64_t from_ticks = 0;
    int64_t to_ticks = 0;
    ClockReading base = {};
    double ns_per_tick = 1;

    bool holds(int64_t ticks) const { return from_ticks <= ticks && ticks < to_ticks; }
    int64_t instant_ns(int64_t ticks) const {
      return base.monotonic_ns + scale(ticks - base.ticks, ns_per_tick);
    }
  };

  Timebase() = default;
  explicit Timebase(std::vector<ClockReading> readings);

  /// Moves every reading. The function must not turn their order round.
  void correct(const std::function<int64_t(int64_t)>& corrected_ns);

  int64_t duration_ns(int64_t ticks) const { return scale(ticks, ns_per_tick_); }
  int64_t instant_ns(int64_t ticks) const { return segment_at(ticks).instant_ns(ticks); }
  Segment segment_at(int64_t ticks) const;
  int64_t last_reading_ns() const { return readings_.empty() ? 0 : readings_.back().monotonic_ns; }

 private:
  /// Far beyond any real time, and small enough that sums of forged ones do not overflow at once.
  static constexpr double kLimitNs = 1e18;

  static int64_t scale(double ticks, double factor) {
    const double ns = ticks * factor;
    return static_cast<int64_t>(std::clamp(ns < 0 ? ns - 0.5 : ns + 0.5, -kLimitNs, kLimitNs));
  }
  static double rate(const ClockReading& from, const ClockReading& to);

  std::vector<ClockReading> readings_;
  double ns_per_tick_ = 1;
};

}  // namespace lagline::format
