#include "recorder/witnesses.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "format/hash.h"
#include "recorder/own_threads.h"
#include "recorder/sampler.h"

namespace lagline::recorder {
namespace {

using format::number_at;
using TaskFile = format::Text<48>;

TaskFile task_file(int32_t tid, const char* name) {
  return TaskFile("/proc/self/task/%d/%s", tid, name);
}

std::string_view read_task_file(HelperFile& file, int32_t tid, const char* name,
                                std::span<char> buffer) {
  return file.read(file.is_open() ? "" : task_file(tid, name).c_str(), buffer);
}

/// Changes when a thread is bound or renamed, as runtimes do some time after its start.
uint64_t description_hash(int32_t tid, std::string_view name) {
  char mask[512];
  const long bytes = syscall(SYS_sched_getaffinity, tid, sizeof mask, mask);
  return format::hash_text({mask, static_cast<size_t>(std::max(bytes, 0L))},
                           format::hash_text(name));
}

void define_thread(uint32_t number, int32_t tid, Time start) {
  char buffer[8192];
  const std::string_view status = format::read_start(task_file(tid, "status").c_str(), buffer);
  emit(Stream::catalog,
       format::Thread{number, tid, start, format::before(format::after(status, "Name:\t"), '\n'),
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

/// Returns whether it has the thread's switches.
bool Witnesses::open_ring(uint32_t number, int32_t tid) {
  Thread* thread = recording_->threads[number];
  SwitchRing& ring = thread->details->switches;
  const bool wanted = enabled("switches");
  const int64_t period_ns = sample_period_ns(number);
  const int switch_error = wanted ? ring.open(tid, true, period_ns) : 0;
  const int sample_error = ring.is_open() || period_ns == 0 ? 0 : ring.open(tid, false, period_ns);
  thread->switch_head = ring.head();
  thread->details->watched_since = ticks();

  const bool failed = switch_error != ESRCH && (switch_error != 0 || sample_error != 0);
  if (!std::exchange(reported_ring_, true) || (failed && !reported_ring_problem_)) {
    reported_ring_problem_ = failed;
    const bool lacks_switches = !wanted || (failed && switch_error != 0);
    const format::Text<256> fallback(
        "%s; %s", wanted ? ring_problem(switch_error) : "timed switches are switched off",
        has_schedstat_ ? "using the scheduler's totals per slice" : "preemption cannot be seen");
    set_source("switches", !lacks_switches || has_schedstat_,
               lacks_switches ? fallback.view() : "");
    const bool lacks_samples = failed && sample_error != 0;
    set_source("sampling", period_ns != 0 && (!lacks_samples || number > 0),
               period_ns == 0  ? "switched off"
               : lacks_samples ? ring_problem(sample_error)
                               : "");
  }
  return wanted && switch_error == 0;
}

void Witnesses::watch(uint32_t number, int32_t tid) {
  // The thread that has taken this number over may be looking at the ended one's ring, which
  // therefore stays. The newcomer gets the scheduler's totals.
  Watched& watched = threads_[number];
  const bool is_first = watched.tid == 0;
  watched.stat.close();
  watched.schedstat.close();
  watched.pmu.close();
  watched = {.tid = tid};
  watched.has_ring = is_first && open_ring(number, tid);
  // Each takes four of the helper's descriptors.
  constexpr uint32_t kMostCountedThreads = 64;
  if (recording_->uses_pmu && number < kMostCountedThreads) {
    const char* problem = watched.pmu.open(tid);
    if (number == 0) set_source("pmu", problem == nullptr, problem != nullptr ? problem : "");
  }
  watched.over = !read_totals(number, watched.last);
  if (is_first) define_thread(number, tid, watched.defined_start = watched.last.time.ticks);
  watched_cpu_ns_ += std::max<int64_t>(watched.last.cpu_ns, 0);
}

void Witnesses::unwatch(uint32_t number) {
  Watched& watched = threads_[number];
  watched.over = true;
  watched.stat.close();
  watched.schedstat.close();
  watched.pmu.close();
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
  if (watched.has_ring &&
      !details.switches.try_read(recording_->live->threads[number], totals.switches)) {
    return false;
  }
  totals.cpu_ns = thread_cpu_ns(watched.tid);
  totals.probes = details.probes.acquire();
  totals.probe_time = details.probe_time.get();

  char buffer[1024];
  if (has_schedstat_) {
    const std::string_view text =
        read_task_file(watched.schedstat, watched.tid, "schedstat", buffer);
    totals.run_delay_ns = number_at(text, 1);
    totals.dispatches = number_at(text, 2);
  }
  const format::ProcStat stat(read_task_file(watched.stat, watched.tid, "stat", buffer));
  totals.system_ns = stat.system_jiffies() * (1'000'000'000 / sysconf(_SC_CLK_TCK));
  totals.minor_faults = stat.minor_faults();
  totals.major_faults = stat.major_faults();
  totals.cpu = stat.cpu();
  totals.description = description_hash(watched.tid, stat.name());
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

/// A thread that has made no call cannot tell of its end.
void Witnesses::end_if_gone(uint32_t number) {
  Thread* thread = recording_->threads[number];
  if (threads_[number].released || thread_exists(threads_[number].tid)) return;
  const Guard guard{recording_->threads_lock};
  if (guard && std::exchange(thread->details->adopted, false)) thread->live->ended.publish(true);
}

void Witnesses::look_at(uint32_t number) {
  Watched& watched = threads_[number];
  Totals now{};
  if (watched.tid == 0) return;
  if (watched.over || !read_totals(number, now)) return end_if_gone(number);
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
  witness.cpu_ns = now.cpu_ns - before.cpu_ns;
  witness.system_ns = now.system_ns - before.system_ns;
  watched_cpu_ns_ += witness.cpu_ns;
  watched.pmu.look(witness);
  if (witness.probes > 0) {
    witness.probe_milli = (now.probe_time - before.probe_time) * 1000 / witness.probes;
  }
  if (witness.exact || has_schedstat_) split_off_core(before, now, witness);
  ask_host(before, now, witness);
  emit(Stream::timeline, witness);
  if (now.description != before.description && watched.defined_start != 0) {
    define_thread(number, watched.tid, watched.defined_start);
  }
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
