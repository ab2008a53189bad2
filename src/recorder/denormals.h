// Arithmetic on denormal numbers can be a hundred times slower, and sets flags of the CPU that
// stay set. Only the thread itself can read them. They are never cleared here, since a program may
// print them.
#pragma once

#include "format/live.h"
#include "recorder/clock.h"

namespace lagline::recorder {

inline void look_for_denormals([[maybe_unused]] format::Live& live) {
#if defined(__x86_64__)
  // A harmless constant may set the first at once. The second then tells when results got so small.
  constexpr uint32_t kDenormalOperand = 2, kUnderflow = 16;
  const uint32_t known = live.float_flags.get();
  if (known == (kDenormalOperand | kUnderflow)) return;
  const uint32_t flags = known | (__builtin_ia32_stmxcsr() & (kDenormalOperand | kUnderflow));
  const format::Time now = ticks();
  if (flags != known) live.float_flags.set(flags);
  if (flags != known && (flags & kDenormalOperand) != 0) {
    live.before_denormals_ticks.set(live.float_flags_ticks.get());
    live.denormals_ticks.publish(now);
  }
  live.float_flags_ticks.set(now);
#endif
}

}  // namespace lagline::recorder
