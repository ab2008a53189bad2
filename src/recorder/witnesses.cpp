#include "recorder/witnesses.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "format/switch_event.h"

namespace lagline::recorder {
namespace {

using format::number_at;
using TaskFile = format::Text<48>;

TaskFile task_file(int32_t tid, const char* name) {
  return TaskFile("/proc/self/task/%d/%s", tid, name);
}

/// -1 if the thread is gone.
int64_t thread_cpu_ns(int32_t tid) {
  // The kernel's name for another thread's CPU clock, as pthread_getcpuclockid makes it.
  const auto clock = static_cast<clockid_t>(~static_cast<uint32_t>(tid) << 3 | 6);
  timespec time{};
  if (syscall(SYS_clock_gettime, clock, &time) != 0) return -1;
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

void define_thread(uint32_t number, int32_t tid) {
  char buffer[8192];
  const std::string_view status = format::read_start(task_file(tid, "status").c_str(), buffer);
  emit(Stream::catalog,
       format::Thread{number, tid, ticks(), format::before(format::after(status, "Name:\t"), '\n'),
                      format::before(format::after(status, "Cpus_allowed_list:\t"), '\n')});
}

}  // namespace

void Witnesses::start(Recording& recording) {
  recording_ = &recording;
  char buffer[1024];
  // A kernel built without scheduler statistics has no such file, or one of zeroes.
  has_schedstat_ = number_at(format::read_start("/proc/self/schedstat", buffer), 2) > 0;
  const bool has_stat = format::read_process_stat(recording.pid, buffer).valid();
  set_source("page-faults", has_stat, has_stat ? "" : "/proc cannot be read");
  has_steal_ = steal_.start(monotonic_ns());
  set_source("steal", has_steal_, has_steal_ ? "" : "/proc/stat cannot be read");
  has_throttle_ = throttle_.start();
  set_source("throttling", has_throttle_,
             has_throttle_ ? "" : "no cgroup with a CPU controller is in view");
  set_source("speed-probe", recording.probes_speed, recording.probes_speed ? "" : "switched off");
}

void Witnesses::watch(uint32_t number, int32_t tid) {
  Thread* thread = recording_->threads[number];
  // The thread that has taken this number over may be looking at the ended one's ring, which
  // therefore stays. The newcomer gets the scheduler's totals.
  const bool is_first = threads_[number].tid == 0;
  threads_[number].stat.close();
  threads_[number].schedstat.close();
  threads_[number] = {.tid = tid};
  if (is_first) {
    define_thread(number, tid);
    const bool wanted = enabled("switches");
    const int error = wanted ? thread->details->switches.open(tid) : 0;
    thread->switch_head = thread->details->switches.head();
    const bool failed = !wanted || (error != 0 && error != ESRCH);
    if (failed && !reported_switch_problem_) {
      const format::Text<256> reason(
          "%s; %s",
          wanted ? format::switch_event_problem(error) : "timed switches are switched off",
          has_schedstat_ ? "using the scheduler's totals per slice" : "preemption cannot be seen");
      set_source("switches", has_schedstat_, reason.view());
    } else if (!reported_switches_) {
      set_source("switches", true);
    }
    reported_switches_ = true;
    reported_switch_problem_ = reported_switch_problem_ || failed;
  }
  threads_[number].has_ring = is_first && thread->details->switches.is_open();
  threads_[number].over = !read_totals(number, threads_[number].last);
}

void Witnesses::unwatch(uint32_t number) {
  Watched& watched = threads_[number];
  watched.over = true;
  watched.stat.close();
  watched.schedstat.close();
  Thread* thread = recording_->threads[number];
  if (const Guard guard{recording_->threads_lock}) {
    if (!thread->live->ended.acquire()) return;
    thread->switch_head = SwitchRing::idle_head();
    thread->details->switches.close();
  }
}

void Witnesses::follow_threads() {
  for (uint32_t number = 0; number < recording_->live->thread_count.acquire(); ++number) {
    const int32_t tid = recording_->threads[number].load()->details->tid;
    if (threads_[number].tid != tid) watch(number, tid);
    if (recording_->live->threads[number].ended.acquire() && !threads_[number].released) {
      look_at(number);
      unwatch(number);
      threads_[number].released = true;
    }
  }
}

bool Witnesses::read_totals(uint32_t number, Totals& totals) {
  Watched& watched = threads_[number];
  ThreadDetails& details = *recording_->threads[number].load()->details;
  totals.time = read_clocks();
  if (watched.has_ring && !details.switches.try_read(totals.switches)) return false;
  totals.cpu_ns = thread_cpu_ns(watched.tid);
  totals.probes = details.probes.acquire();
  totals.probe_time = details.probe_time.get();

  char buffer[1024];
  if (has_schedstat_) {
    const std::string_view text =
        watched.schedstat.read(task_file(watched.tid, "schedstat").c_str(), buffer);
    totals.run_delay_ns = number_at(text, 1);
    totals.dispatches = number_at(text, 2);
  }
  const format::ProcStat stat(watched.stat.read(task_file(watched.tid, "stat").c_str(), buffer));
  totals.minor_faults = stat.minor_faults();
  totals.major_faults = stat.major_faults();
  totals.cpu = stat.cpu();
  if (stat.valid()) resident_pages_ = stat.resident_pages();
  return totals.cpu_ns >= 0 && stat.valid();
}

void Witnesses::split_off_core(const Totals& before, const Totals& now, format::Witness& witness) {
  const int64_t window_ns = now.time.monotonic_ns - before.time.monotonic_ns;
  const int64_t run_delay_ns = now.run_delay_ns - before.run_delay_ns;
  if (witness.exact) {
    const SwitchTotals& from = before.switches;
    const SwitchTotals& to = now.switches;
    witness.preemptions = to.preemptions - from.preemptions;
    witness.blocks = to.blocks - from.blocks;
    witness.preempted_ns = std::max<int64_t>(to.off.preempted_ns - from.off.preempted_ns, 0);
    witness.blocked_ns = std::max<int64_t>(to.off.blocked_ns - from.off.blocked_ns, 0);
    // A sleep ends when the thread is woken, not when it gets a core; the scheduler knows the rest.
    const int64_t ended_ns = witness.preempted_ns - to.open_preempted_ns + from.open_preempted_ns;
    const int64_t woken_ns = std::clamp<int64_t>(run_delay_ns - ended_ns, 0, witness.blocked_ns);
    witness.preempted_ns += woken_ns;
    witness.blocked_ns -= woken_ns;
  } else {
    const int64_t off_ns = std::max<int64_t>(window_ns - (now.cpu_ns - before.cpu_ns), 0);
    witness.preemptions = now.dispatches - before.dispatches;
    witness.preempted_ns = std::clamp<int64_t>(run_delay_ns, 0, window_ns);
    // The scheduler adds a wait only when it ends, so a few milliseconds may be the next look's.
    constexpr int64_t kLagNs = 8'000'000;
    const int64_t rest_ns = off_ns - witness.preempted_ns;
    witness.blocked_ns = rest_ns > (witness.preempted_ns > kLagNs ? kLagNs : 0) ? rest_ns : 0;
  }
}

void Witnesses::begin_round() {
  steal_looked_ = false;
  throttled_ns_ = -1;
}

void Witnesses::ask_host(const Totals& before, const Totals& now, format::Witness& witness) {
  constexpr int64_t kNoticeableNs = 2'000'000;
  const int64_t window_ns = now.time.monotonic_ns - before.time.monotonic_ns;
  if (has_steal_) {
    // Most kernels leave stolen time out of a thread's CPU time.
    const int64_t missing_ns = window_ns - (now.cpu_ns - before.cpu_ns) - witness.preempted_ns -
                               (witness.exact ? witness.blocked_ns : 0);
    if (!steal_looked_) steal_.look(now.time.monotonic_ns, missing_ns > kNoticeableNs);
    steal_looked_ = true;
    witness.steal_ns = steal_.stolen_ns(now.cpu, window_ns);
    if (!witness.exact) witness.blocked_ns -= std::min(witness.blocked_ns, witness.steal_ns);
  }
  if (has_throttle_ && witness.preempted_ns > kNoticeableNs) {
    if (throttled_ns_ < 0) throttled_ns_ = throttle_.look();
    witness.throttled_ns = throttled_ns_;
  }
  if (witness.preempted_ns - witness.throttled_ns > std::max(window_ns / 10, kNoticeableNs)) {
    competitor_ = competitors_.look(now.cpu, now.time.monotonic_ns);
    witness.competitor_pid = competitor_.pid;
    witness.competitor = competitor_.name.view();
  }
}

void Witnesses::look_at(uint32_t number) {
  Watched& watched = threads_[number];
  Totals now{};
  if (watched.tid == 0 || watched.over || !read_totals(number, now)) return;
  const Totals& before = watched.last;
  format::Witness witness{
      .thread = number,
      .begin = before.time.ticks,
      .end = now.time.ticks,
      .exact = watched.has_ring && now.switches.overruns == before.switches.overruns,
      .cpu = now.cpu,
      .probes = static_cast<uint32_t>(now.probes - before.probes),
      .minor_faults = static_cast<uint32_t>(now.minor_faults - before.minor_faults),
      .major_faults = static_cast<uint32_t>(now.major_faults - before.major_faults)};
  if (witness.probes > 0) {
    witness.probe_milli = (now.probe_time - before.probe_time) * 1000 / witness.probes;
  }
  if (witness.exact || has_schedstat_) split_off_core(before, now, witness);
  ask_host(before, now, witness);
  emit(Stream::timeline, witness);
  watched.last = now;
}

void Witnesses::look_at_memory() {
  constexpr int64_t kSmallestChangeBytes = 64 << 10;
  const int64_t rss_bytes = resident_pages_ * sysconf(_SC_PAGESIZE);
  if (rss_bytes == 0 || std::abs(rss_bytes - rss_bytes_) < kSmallestChangeBytes) return;
  rss_bytes_ = rss_bytes;
  format::Shared<int64_t>& peak = recording_->live->peak_rss_bytes;
  peak.set(std::max(peak.get(), rss_bytes));
  emit(Stream::timeline, format::Memory{ticks(), rss_bytes});
}

}  // namespace lagline::recorder
