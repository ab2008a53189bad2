// Which timer a recording uses, and how `Process::clock` names it.
#pragma once

#include <sys/prctl.h>

#include "format/system_files.h"

namespace lagline::format {

#if defined(__aarch64__)
inline constexpr char kCpuTimer[] = "cntvct";
#else
inline constexpr char kCpuTimer[] = "tsc";
#endif
inline constexpr char kMonotonicTimer[] = "monotonic";

/// The kernel checks that the timer is steady and agrees across CPUs, and drops it if not.
inline bool kernel_trusts_cpu_timer() {
  char buffer[256];
#if defined(__x86_64__)
  int access = PR_TSC_ENABLE;
  prctl(PR_GET_TSC, &access, 0L, 0L, 0L);
  const std::string_view sources =
      read_start("/sys/devices/system/clocksource/clocksource0/available_clocksource", buffer);
  return access == PR_TSC_ENABLE &&
         (sources.starts_with("tsc ") || sources.find(" tsc ") != std::string_view::npos);
#elif defined(__aarch64__)
  return read_start("/sys/devices/system/clocksource/clocksource0/current_clocksource", buffer)
      .starts_with("arch_sys_counter");
#else
  return false;
#endif
}

}  // namespace lagline::format
