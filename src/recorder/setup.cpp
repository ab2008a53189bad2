#include "recorder/setup.h"

#include <sys/mman.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "format/launcher.h"
#include "format/layout.h"
#include "format/manifest.h"
#include "recorder/helper.h"
#include "recorder/memory.h"
#include "recorder/modules.h"
#include "recorder/proc_files.h"
#include "recorder/process_counters.h"
#include "recorder/settings.h"
#include "recorder/signals_blocked.h"
#include "recorder/speed_probe.h"
#include "recorder/step_counters.h"
#include "recorder/warning.h"

namespace lagline::recorder {
namespace {

using format::Live;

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

/// A container's /dev/shm may be small, and the program may need it: half stays free.
bool has_room_for(int file, size_t bytes) {
  struct statfs space {};
  return fstatfs(file, &space) != 0 || space.f_blocks == 0 ||
         space.f_bavail >= std::min<uint64_t>(space.f_blocks / 2, (1 << 30) / space.f_bsize) +
                               bytes / space.f_bsize;
}

/// Every page is allocated now, so that no later store can fail.
Live* map_shared(uint64_t token, size_t bytes) {
  if (!enabled("salvage") || !file_may_grow_to(bytes)) return nullptr;
  const format::Text<48> path = format::live_path(token);
  const int file = format::open_file(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW, 0600);
  if (file < 0) return nullptr;
  bool failed = !has_room_for(file, bytes);
  while (!failed && syscall(SYS_fallocate, file, 0, 0L, bytes) != 0) failed = errno != EINTR;
  void* memory =
      failed ? MAP_FAILED : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  format::close_file(file);
  if (memory != MAP_FAILED) return static_cast<Live*>(memory);
  syscall(SYS_unlinkat, AT_FDCWD, path.c_str(), 0);
  return nullptr;
}

uint64_t own_start_jiffies() {
  char stat[1024];
  // qemu makes up /proc/PID/stat, and another start time would mark the process as dead.
  return read_task(getpid(), getpid(), stat).start_jiffies();
}

/// What tells this process from all others.
struct Self {
  uint64_t token = format::random_token();
  uint64_t start_jiffies = own_start_jiffies();
  format::Text<80> boot_id = format::boot_identity();
};

Live* create_live(const Self& self, Output& output, bool on_trial) {
  // A process on trial has no file to name its mapping, so the mapping must get to say whose it is.
  const SignalsBlocked blocked;
  const size_t bytes = Live::bytes(settings().traced);
  Live* live = map_shared(self.token, bytes);
  const char* why_not = "no room in /dev/shm, or switched off; a kill loses the last second";
  output.drain().add(format::Source{"salvage", live != nullptr, live != nullptr ? "" : why_not});
  if (live == nullptr) live = static_cast<Live*>(reserve(bytes));
  if (live == nullptr) return nullptr;
  live->token = self.token;
  live->size_bytes = bytes;
  live->file = output.path();
  live->on_trial.set(on_trial);
  live->pid = getpid();
  live->start_jiffies = self.start_jiffies;
  live->boot_id = self.boot_id;
  live->cells[0].key = {UINT64_MAX, UINT64_MAX};
  live->cells[0].successor.set(live->cells);
  live->cell_count.set(1);
  live->magic = format::kLiveMagic;
  return live;
}

bool add_first_block(Output& output, const Self& self, const char* clock,
                     format::ClockReading start, bool forked) {
  const format::Text<72> host = format::host_name();
  const int64_t born_ns = self.start_jiffies * (1'000'000'000 / sysconf(_SC_CLK_TCK));
  const format::Launcher launcher = format::find_launcher();

  const format::Text<128> name = format::process_file_name(getpid(), self.token);
  if (!output.prepare(format::Path("%s/%s", settings().run, name.c_str()))) return false;
  output.drain().set_time(start);
  output.drain().add(format::Process{
      .host = host.view(),
      .pid = getpid(),
      .parent_pid = getppid(),
      .executable = settings().program,
      .start = start.ticks,
      .unix_offset_ns = unix_offset_ns(),
      .clock = clock,
      .launcher_rank = launcher.rank,
      .launcher_size = launcher.size,
      .step = launcher.step.view(),
      .traced = settings().traced,
      .boot_id = self.boot_id.view(),
      .start_jiffies = self.start_jiffies,
      .live_token = self.token,
      .age_ns = born_ns > 0 ? std::max<int64_t>(clock_ns(CLOCK_BOOTTIME) - born_ns, 0) : 0,
      .is_command = settings().is_command && !forked,
      .forked = forked});
  output.drain().close_block();
  return true;
}

void prepare_counters(Recording& recording, format::Drain& drain) {
  const char* objection = objection_to_pmu();
  recording.uses_pmu = objection == nullptr;
  if (objection != nullptr) drain.add(format::Source{"pmu", false, objection});
  if (!settings().counters.empty()) {
    recording.cell_counts =
        static_cast<CellCounts*>(reserve(format::kMaxCells * sizeof(CellCounts)));
  }
  recording.counts_steps = recording.uses_pmu || recording.cell_counts != nullptr;
}

}  // namespace

void remove_mapping(const Live& live) {
  syscall(SYS_unlinkat, AT_FDCWD, format::live_path(live.token).c_str(), 0);
}

Recording* set_up_recording(bool forked) {
  const int32_t tid = syscall(SYS_gettid);
  const int64_t cpu_before_ns = thread_cpu_ns(tid);
  const bool on_trial = forked || settings().selection == Selection::on_trial;
  const char* clock = choose_clock(enabled("cpu-timer"));
  const format::ClockReading start = read_clocks();
  const Self self;
  auto* recording = static_cast<Recording*>(reserve_wiped_on_fork(sizeof(Recording)));
  Output* output = prepare_helper();
  if (recording != nullptr && output != nullptr) {
    // The file names the mapping before that exists, so that a kill leaves none unaccounted for.
    if (!add_first_block(*output, self, clock, start, forked) ||
        (!on_trial && !output->drain().flush())) {
      set_warning(output->problem().view());
      return nullptr;
    }
    recording->live = create_live(self, *output, on_trial);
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
  recording->live->poll_patience_ticks = ticks_for_ns(250'000'000);
  recording->thresholds = {.probe_period = ticks_for_ns(kProbePeriodNs),
                           .tight_gap = ticks_for_ns(500),
                           .poll_run = ticks_for_ns(40'000)};
  recording->pid = getpid();
  recording->traced = settings().traced;
  recording->max_trace_bytes = settings().max_trace_bytes;
  recording->probes_speed = enabled("speed-probe");
  recording->on_trial = on_trial;
  prepare_counters(*recording, output->drain());
  recording->active = true;
  prepare_modules();
  recording->start_cost_ns = thread_cpu_ns(tid) - cpu_before_ns;
  return recording;
}

}  // namespace lagline::recorder
