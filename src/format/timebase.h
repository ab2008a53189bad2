// Converts a process's ticks to nanoseconds on its monotonic clock.
#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "format/block.h"

namespace lagline::format {

/// Interpolates between the clock readings in a file's block headers. With fewer than two
/// readings, a tick is a nanosecond.
class Timebase {
 public:
  /// The ticks from one reading on, for those who convert many in a row.
  struct Segment {
    ClockReading base = {};
    uint64_t ticks = 0;
    double ns_per_tick = 1;

    bool holds(int64_t tick) const { return static_cast<uint64_t>(tick) - base.ticks < ticks; }
    /// As `Timebase::instant_ns`, for a tick that it holds.
    int64_t instant_ns(int64_t tick) const {
      // NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative.
      return base.monotonic_ns + static_cast<int64_t>((tick - base.ticks) * ns_per_tick + 0.5);
    }
  };

  Timebase() = default;
  explicit Timebase(std::vector<ClockReading> readings);

  /// Moves every reading. The function must not turn their order round. It is followed exactly
  /// if it is straight between the rising instants `bends_ns`.
  void correct(const std::function<int64_t(int64_t)>& corrected_ns,
               std::span<const int64_t> bends_ns);

  int64_t duration_ns(int64_t ticks) const { return scale(ticks, ns_per_tick_); }
  int64_t instant_ns(int64_t ticks) const;
  /// Holds nothing before the first reading.
  Segment segment_at(int64_t ticks) const;
  int64_t last_reading_ns() const { return readings_.empty() ? 0 : readings_.back().monotonic_ns; }

 private:
  /// Far beyond any real time, and small enough that sums of forged ones do not overflow at once.
  static constexpr double kLimitNs = 1e18;

  static int64_t scale(double ticks, double factor) {
    const double ns = ticks * factor;
    return static_cast<int64_t>(std::clamp(ns < 0 ? ns - 0.5 : ns + 0.5, -kLimitNs, kLimitNs));
  }
  void add_readings_at(std::span<const int64_t> instants_ns);
  static double rate(const ClockReading& from, const ClockReading& to);

  std::vector<ClockReading> readings_;
  double ns_per_tick_ = 1;
};

}  // namespace lagline::format
