#include "recorder/settings.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "format/launcher.h"
#include "format/layout.h"
#include "format/manifest.h"
#include "recorder/clock.h"
#include "recorder/recorder.h"
#include "recorder/warning.h"

namespace lagline::recorder {
namespace {

constinit Settings the_settings{};
bool settings_are_read = false;

const char* setting(const char* name) {
  // A setuid program must not write where its caller says.
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

void find_program(Settings& own) {
  // Started as `ld.so PROGRAM`, the process's own file is the loader, which then has no base.
  if (getauxval(AT_BASE) == 0 && realpath(program_invocation_name, own.program) != nullptr) return;
  const long bytes =
      syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", own.program, sizeof own.program - 1);
  own.program[std::max(bytes, 0L)] = '\0';
}

void select_this_program(Settings& own) {
  char parent[1024];
  const Program program{.name = program_invocation_short_name,
                        .path = own.program,
                        .parent_name = format::read_process_stat(getppid(), parent).name(),
                        .only = setting(format::kOnlyVariable),
                        .skip = setting(format::kSkipVariable)};
  own.selection = select_program(program);
  own.is_command = program.is_command();
}

void read_counter_settings(Settings& own) {
  const int64_t rate = format::number_at(setting(format::kSampleRateVariable));
  own.sample_period_ns = 1'000'000'000 / (rate > 0 ? std::min(rate, format::kHighestSampleRate)
                                                   : format::kDefaultSampleRate);
  for (std::string_view list = setting(format::kCpuCountersVariable);
       !list.empty() && !own.counters.full(); list = format::after(list, ",")) {
    own.counters.push_back(format::parse_counter_entry(list));
  }
  format::CounterEvent* event = own.pmu_events;
  for (const uint64_t config : {PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES,
                                PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_STALLED_CYCLES_BACKEND}) {
    *event++ = {PERF_TYPE_HARDWARE, config};
  }
}

}  // namespace

const Settings& settings() {
  if (!settings_are_read) {
    std::snprintf(the_settings.run, sizeof the_settings.run, "%s", setting(format::kRunVariable));
    std::snprintf(the_settings.disabled, sizeof the_settings.disabled, "%s",
                  setting(format::kDisableVariable));
    the_settings.traced = format::number_at(setting(format::kTraceVariable)) != 0;
    const uint64_t max_size = format::number_at(setting(format::kMaxSizeVariable));
    the_settings.max_trace_bytes = max_size != 0 ? max_size : UINT64_MAX;
    find_program(the_settings);
    // With no run, only a probe that the user named can start one.
    if (the_settings.run[0] != '\0') select_this_program(the_settings);
    read_counter_settings(the_settings);
    remember_standard_error();
    settings_are_read = true;
  }
  return the_settings;
}

bool enabled(std::string_view source) {
  for (std::string_view list = settings().disabled; !list.empty();
       list = format::after(list, ",")) {
    if (format::before(list, ',') == source) return false;
  }
  return true;
}

bool make_own_run() {
  char here[3072];
  if (getcwd(here, sizeof here) == nullptr) return false;
  const format::JobKey job = format::job_key(format::find_launcher());
  const format::Path folder("%s/lagline-%s-%s", here, program_invocation_short_name,
                            format::short_job_name(job).c_str());
  int error = mkdir(folder.c_str(), 0777) == 0 || errno == EEXIST ? 0 : errno;
  if (error == 0) {
    error = format::write_manifest(folder.c_str(), job.c_str(), program_invocation_short_name,
                                   clock_ns(CLOCK_REALTIME));
  }
  if (error != 0) {
    char buffer[128];
    set_warning(format::Path("cannot write %s: %s", folder.c_str(),
                             strerror_r(error, buffer, sizeof buffer))
                    .view());
    return false;
  }
  std::memcpy(the_settings.run, folder.c_str(), sizeof the_settings.run);
  return true;
}

}  // namespace lagline::recorder
