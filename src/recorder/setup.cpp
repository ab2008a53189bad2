#include "recorder/setup.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>

#include "recorder/memory.h"
#include "recorder/modules.h"
#include "recorder/settings.h"
#include "recorder/speed_probe.h"

namespace lagline::recorder {
namespace {

using format::Arrival;
using format::Board;
using format::Live;

struct Rings {
  uint32_t marks;
  uint32_t traces;

  size_t mapping_bytes() const { return Live::bytes(marks, !settings().counters.empty(), traces); }
  bool fit() const {
    return mapping_bytes() + kUsualPrivateBytes <= affordable_address_space() &&
           format::file_may_grow_to(mapping_bytes());
  }
};

/// As many as the process's limits leave room for.
Rings choose_rings() {
  Rings rings{format::kMaxThreads / 2, settings().traced ? format::kMaxThreads : 0};
  // The observer is likely to have the same limit, and maps all processes of the host within it.
  if (affordable_address_space() != UINT64_MAX) rings = {rings.marks / 8, rings.traces / 16};
  while (rings.marks > 2 && !rings.fit()) rings = {rings.marks / 2, rings.traces / 2};
  return rings;
}

/// Ours would take turns with the program's own counters, and so change what it reads.
bool may_use_counters() {
  // The child of a fork may be in a signal handler.
  static constinit int known = -1;
  if (known < 0) {
    known = 0;
    for (const char* symbol : {"PAPI_library_init", "likwid_markerInit", "pfm_initialize"}) {
      if (dlsym(RTLD_DEFAULT, symbol) != nullptr) known = 1;
    }
    dlerror();
  }
  return known != 0;
}

void describe_process(format::LiveProcess& process, bool forked) {
  process.pid = getpid();
  process.parent_pid = getppid();
  char stat[1024];
  // qemu makes up /proc/PID/stat, and another start time would mark the process as dead.
  const format::Text<48> own_stat("/proc/self/task/%d/stat", process.pid);
  process.start_jiffies =
      format::ProcStat(format::read_start(own_stat.c_str(), stat)).start_jiffies();
  // In a pid namespace of its own, it has another number in its parent's /proc.
  if (process.start_jiffies == 0) {
    process.start_jiffies =
        format::ProcStat(format::read_start("/proc/self/stat", stat)).start_jiffies();
  }
  process.age_ns = format::age_ns(process.start_jiffies);
  process.boot_id = format::boot_identity();
  process.host = format::host_name();
  process.launcher = format::find_launcher();
  process.is_command = settings().is_command && !forked;
  process.is_launched = settings().selection == Selection::kept && !forked;
  process.forked = forked;
  process.may_use_counters = may_use_counters();
  char status[8192];
  process.seccomp_level = format::seccomp_level(format::read_start("/proc/self/status", status));
  process.unix_offset_ns =
      format::offset_from_monotonic_ns([] { return clock_ns(CLOCK_REALTIME); });
  process.kernel_unix_offset_ns =
      format::offset_from_monotonic_ns([] { return format::kernel_clock_ns(CLOCK_REALTIME); });
  format::copy_text(settings().program, process.executable);
}

/// With room for what every process needs, so that one which starts is not cut short at once.
bool back_first_pages(Live& live, Board& board) {
  constexpr uint32_t kFirstCells = 96;
  constexpr size_t kFirstQueueBytes = 16 << 10;
  return live.back(board, live.threads, live.thread_bytes, 1) &&
         live.back_cells(board, kFirstCells) && live.back(board, live.files, live.file_bytes, 1) &&
         live.back(board, live.queue_bytes[0], live.queues[0].backed_bytes, kFirstQueueBytes);
}

/// Null if there is no room.
Live* map_live(Board& board, Rings rings) {
  const size_t page = getpagesize();
  const int64_t head_bytes = (sizeof(format::LiveHead) + page - 1) / page * page;
  // The last quarter of the job's share is for the processes that count already.
  if (board.used_bytes > board.allowed_bytes / 4 * 3 || !board.take(head_bytes)) return nullptr;
  const uint64_t token = board.token | static_cast<uint32_t>(format::random_token());
  const format::SharedPath path = board.path_of(token);
  const int file = format::open_file(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_NOFOLLOW, 0600);
  const bool is_held = file >= 0 && format::take_hold(file, format::Hold::user);
  const bool has_size = file >= 0 && syscall(SYS_ftruncate, file, rings.mapping_bytes()) == 0;
  auto* live = static_cast<Live*>(has_size ? map_own_file(file, rings.mapping_bytes()) : nullptr);
  format::close_file(file);

  const bool has_head = live != nullptr && format::allocate_pages(live, head_bytes);
  if (has_head) {
    live->token = token;
    live->size_bytes = rings.mapping_bytes();
    live->wishes = settings();
    live->mark_rings = rings.marks;
    live->trace_rings = rings.traces;
    live->is_held = is_held;
    if (back_first_pages(*live, board)) {
      live->booked_bytes += head_bytes;
      return live;
    }
  }
  const int64_t booked_bytes = head_bytes + (has_head ? live->booked_bytes.load() : 0);
  release(live, rings.mapping_bytes());
  if (file >= 0) syscall(SYS_unlinkat, AT_FDCWD, path.c_str(), 0);
  board.used_bytes -= booked_bytes;
  return nullptr;
}

void time_the_clock(Live& live, const char* clock, format::ClockReading start) {
  // A second reading gives even a process that is killed at once its clock's rate.
  live.set_own_reading(calibrate_clock(start));
  live.process.clock = format::Text<12>("%s", clock);
  live.process.start = start;
  live.process.ticks_per_ns = ticks_for_ns(1'000'000'000) / 1e9;
  live.process.mark_period = std::bit_ceil<uint64_t>(std::max<Time>(ticks_for_ns(75'000), 1));
}

}  // namespace

Recording* set_up_recording(Board& board, bool forked, bool kept) {
  const int64_t cpu_before_ns = format::kernel_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const char* clock = choose_clock(enabled("cpu-timer"));
  const format::ClockReading start = read_clocks();
  const Rings rings = choose_rings();
  const bool is_affordable = rings.fit() && kUsualPrivateBytes <= affordable_private_memory();
  auto* recording =
      static_cast<Recording*>(is_affordable ? reserve_wiped_on_fork(sizeof(Recording)) : nullptr);
  Live* live = recording != nullptr ? map_live(board, rings) : nullptr;
  if (live == nullptr) {
    if (recording != nullptr) board.lacked_memory.set(true);
    release(recording, sizeof(Recording));
    const format::Launcher launcher = format::find_launcher();
    board.announce(getpid(),
                   recording != nullptr ? Arrival::Kind::no_memory : Arrival::Kind::under_limits,
                   kept, launcher.rank, launcher.size);
    return nullptr;
  }

  describe_process(live->process, forked);
  const format::Destination& run = settings().destination;
  format::copy_text(
      format::Path("%s/%s", run.folder, format::process_file_name(getpid(), live->token).c_str())
          .view(),
      live->file);
  format::copy_text(run.manifest, live->manifest);
  live->kept.set(kept);
  live->cells[0].key = {UINT64_MAX, UINT64_MAX};
  live->cells[0].successor.set(live->cells);
  live->cell_count.set(1);
  time_the_clock(*live, clock, start);

  recording->live = live;
  recording->board = &board;
  recording->thresholds = {
      .probe_period = static_cast<Time>(std::bit_ceil<uint64_t>(ticks_for_ns(kProbePeriodNs))),
      .tight_gap = ticks_for_ns(500),
      .poll_run = ticks_for_ns(40'000),
      .chore_period = ticks_for_ns(format::kSliceNs)};
  recording->pid = live->process.pid;
  recording->traced = settings().traced;
  recording->probes_speed = enabled("speed-probe");
  recording->next_chores = start.ticks + recording->thresholds.chore_period;
  recording->last_refill = start.ticks;
  recording->active = true;
  refill_transfer_allowance(*recording);
  live->start_cost_ns.set(format::kernel_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns);
  live->magic.publish(format::kLiveMagic);
  return recording;
}

}  // namespace lagline::recorder
