#include "recorder/setup.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "format/launcher.h"
#include "format/layout.h"
#include "format/manifest.h"
#include "recorder/helper.h"
#include "recorder/memory.h"
#include "recorder/modules.h"
#include "recorder/settings.h"
#include "recorder/speed_probe.h"
#include "recorder/warning.h"

namespace lagline::recorder {
namespace {

using format::Live;

int64_t clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

int64_t unix_offset_ns() {
  // The tightest of a few tries, in case one is interrupted.
  int64_t offset_ns = 0;
  int64_t best_spread_ns = INT64_MAX;
  for (int attempt = 0; attempt < 4; ++attempt) {
    const int64_t before_ns = monotonic_ns();
    const int64_t unix_ns = clock_ns(CLOCK_REALTIME);
    const int64_t spread_ns = monotonic_ns() - before_ns;
    if (spread_ns < best_spread_ns) offset_ns = unix_ns - before_ns - spread_ns / 2;
    best_spread_ns = std::min(best_spread_ns, spread_ns);
  }
  return offset_ns;
}

/// Every page is allocated now, so that no later store can fail.
Live* map_shared(uint64_t token, size_t bytes) {
  if (!enabled("salvage") || !file_may_grow_to(bytes)) return nullptr;
  const format::Text<48> path = format::live_path(token);
  const int file = format::open_file(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW, 0600);
  if (file < 0) return nullptr;
  long failed = 0;
  do {
    failed = syscall(SYS_fallocate, file, 0, 0L, bytes);
  } while (failed != 0 && errno == EINTR);
  void* memory =
      failed == 0 ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  format::close_file(file);
  if (memory != MAP_FAILED) return static_cast<Live*>(memory);
  unlink(path.c_str());
  return nullptr;
}

Live* create_live(uint64_t token, Output& output) {
  const size_t bytes = Live::bytes(settings().traced);
  Live* live = map_shared(token, bytes);
  const char* why_not = "no room in /dev/shm, or switched off; a kill loses the last second";
  output.drain().add(format::Source{"salvage", live != nullptr, live != nullptr ? "" : why_not});
  if (live == nullptr) live = static_cast<Live*>(reserve(bytes));
  if (live == nullptr) return nullptr;
  live->token = token;
  live->size_bytes = bytes;
  live->file = output.path();
  live->cells[0].key = {UINT64_MAX, UINT64_MAX};
  live->cell_count.set(1);
  live->magic = format::kLiveMagic;
  return live;
}

/// The file names the mapping before that exists, so that a kill never leaves one unaccounted for.
bool write_first_block(Output& output, uint64_t token, const char* clock,
                       format::ClockReading start) {
  const format::Text<72> host = format::host_name();
  char executable[1024] = {};
  syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", executable, sizeof executable - 1);
  char stat[1024];
  const uint64_t start_jiffies = format::read_process_stat(getpid(), stat).start_jiffies();
  const int64_t born_ns = start_jiffies * (1'000'000'000 / sysconf(_SC_CLK_TCK));
  const format::Launcher launcher = format::find_launcher();
  const format::Text<80> boot = format::boot_identity();

  const format::Text<128> name = format::process_file_name(getpid(), token);
  if (!output.create(format::Path("%s/%s", settings().run, name.c_str()))) return false;
  output.drain().set_time(start);
  output.drain().add(format::Process{
      .host = host.view(),
      .pid = getpid(),
      .parent_pid = getppid(),
      .executable = executable,
      .start = start.ticks,
      .unix_offset_ns = unix_offset_ns(),
      .clock = clock,
      .launcher_rank = launcher.rank,
      .launcher_size = launcher.size,
      .step = launcher.step.view(),
      .traced = settings().traced,
      .boot_id = boot.view(),
      .start_jiffies = start_jiffies,
      .live_token = token,
      .age_ns = born_ns > 0 ? std::max<int64_t>(clock_ns(CLOCK_BOOTTIME) - born_ns, 0) : 0});
  return output.drain().flush();
}

}  // namespace

Recording* set_up_recording() {
  const char* clock = choose_clock(enabled("cpu-timer"));
  const format::ClockReading start = read_clocks();
  const uint64_t token = format::random_token();
  auto* recording = static_cast<Recording*>(reserve_wiped_on_fork(sizeof(Recording)));
  Output* output = prepare_helper();
  if (recording != nullptr && output != nullptr) {
    if (!write_first_block(*output, token, clock, start)) {
      set_warning(output->problem().view());
      return nullptr;
    }
    recording->live = create_live(token, *output);
  }
  if (recording == nullptr || recording->live == nullptr) {
    set_warning("there is no memory for a recording");
    return nullptr;
  }

  // A second reading in the mapping gives even a process that is killed at once its clock's rate.
  const format::ClockReading now = calibrate_clock(start);
  recording->live->alive_ticks.set(now.ticks);
  recording->live->alive_monotonic_ns.set(now.monotonic_ns);
  recording->live->trace_unit_ticks = std::max<Time>(ticks_for_ns(9900) / 1000, 1);
  recording->thresholds = {.probe_period = ticks_for_ns(kProbePeriodNs),
                           .tight_gap = ticks_for_ns(500),
                           .poll_run = ticks_for_ns(40'000)};
  recording->pid = getpid();
  recording->traced = settings().traced;
  recording->max_trace_bytes = settings().max_trace_bytes;
  recording->probes_speed = enabled("speed-probe");
  recording->active = true;
  prepare_modules();
  return recording;
}

}  // namespace lagline::recorder
