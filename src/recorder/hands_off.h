// A program that sandboxes itself may be killed for any system call that it did not make itself,
// and even for a reading of the clock. From then on the injected code only passes calls through.
#pragma once

#include <atomic>

namespace lagline::recorder {

/// It holds in the child of a fork too.
[[gnu::visibility("hidden")]] extern std::atomic<bool> hands_off;

inline bool is_hands_off() { return hands_off.load(std::memory_order_relaxed); }

/// Makes a system call that the program asked for. Our own, through syscall(), fail from then on.
long pass_syscall(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                  long f = 0);

}  // namespace lagline::recorder
