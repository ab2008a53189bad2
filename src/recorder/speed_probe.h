// The speed probe: a fixed piece of work whose time shows how fast the core is just now.
#pragma once

#include <algorithm>

#include "recorder/clock.h"

namespace lagline::recorder {

inline constexpr int64_t kProbePeriodNs = 5'000'000;
inline constexpr int kProbeAttempts = 3;

/// Six independent chains keep the core's integer units busy, so the probe feels a lower clock and
/// also a busy sibling thread. The best of three leaves out interrupts and cold caches.
[[gnu::noinline, gnu::aligned(64)]] inline format::Time time_speed_probe() {
  constexpr int kRounds = 400;
  format::Time best = INT64_MAX;
  for (int attempt = 0; attempt < kProbeAttempts; ++attempt) {
    uint64_t a = 1, b = 2, c = 3, d = 4, e = 5, f = 6;
    const format::Time begin = ticks();
    for (int round = 0; round < kRounds; ++round) {
      a += a >> 3, b += b >> 5, c += c >> 7, d ^= d << 9, e ^= e << 11, f ^= f << 13;
      asm volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f));
    }
    best = std::min(best, ticks() - begin);
  }
  return best;
}

}  // namespace lagline::recorder
