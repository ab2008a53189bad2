#include "observer/watched_thread.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace lagline::observer {
namespace {

using format::Stream;

/// The CPUs that the thread may use, such as "0-3,8".
std::string affinity_of(int32_t tid) {
  std::array<cpu_set_t, 8> mask = {};
  const long bytes = syscall(SYS_sched_getaffinity, tid, sizeof mask, mask.data());
  const auto has = [&](long cpu) { return CPU_ISSET_S(cpu, sizeof mask, mask.data()); };
  std::string list;
  for (long cpu = 0; cpu < 8 * bytes; ++cpu) {
    if (!has(cpu)) continue;
    const long first = cpu;
    while (has(cpu + 1)) ++cpu;
    list += (list.empty() ? "" : ",") + std::to_string(first);
    if (cpu > first) list += "-" + std::to_string(cpu);
  }
  return list;
}

}  // namespace

WatchedThread::WatchedThread(Surroundings& around, uint32_t number, int32_t tid, bool is_first)
    : around_(around),
      number_(number),
      tid_(tid),
      stat_(task_file(around.live.process.pid, tid, "stat")),
      schedstat_(task_file(around.live.process.pid, tid, "schedstat")),
      io_(task_file(around.live.process.pid, tid, "io")),
      switch_error_(
          around.live.wishes.enabled("switches") ? ring_.open(around.live.process.pid, tid) : 0),
      sampler_(around.sampler, around.clock, around.live.process.pid, tid, number),
      finder_(around.live, number),
      snapshots_(around.live, number) {
  const format::Live& live = around.live;
  ask_for_marks();
  // Each takes four descriptors.
  constexpr uint32_t kMostCountedThreads = 64;
  if (live.uses_pmu.get() && number < kMostCountedThreads) {
    const char* problem = pmu_.open(live.wishes, tid);
    if (number == 0)
      around.scribe.set_source("pmu", problem == nullptr, problem != nullptr ? problem : "");
  }
  read_totals(last_);
  if (is_first) {
    const Time first_begin = live.threads[number].first_begin.get();
    defined_start_ = first_begin != 0 ? std::min(first_begin, last_.time.ticks) : last_.time.ticks;
    define(last_);
  }
}

void WatchedThread::ask_for_marks() {
  format::Live& live = around_.live;
  format::LiveThread& state = live.threads[number_];
  if (state.has_marks.get() || state.adopted || number_ >= live.mark_rings) return;
  if (live.back(around_.board, live.marks_of(number_), state.mark_bytes,
                format::Mark::kPerRing * sizeof(format::Mark))) {
    state.has_marks.publish(true);
  }
}

void WatchedThread::return_marks() {
  format::Live& live = around_.live;
  format::LiveThread& state = live.threads[number_];
  if (!state.has_marks.get()) return;
  // A new thread says that it is there before it looks for a ring, so one of the two sees the
  // other.
  state.has_marks.set(false);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!state.ended.get() || madvise(live.marks_of(number_), state.mark_bytes, MADV_REMOVE) != 0) {
    return state.has_marks.publish(true);
  }
  const uint32_t bytes = state.mark_bytes.exchange(0);
  live.booked_bytes -= bytes;
  around_.board.used_bytes -= bytes;
}

void WatchedThread::define(const Totals& seen) {
  around_.scribe.add(Stream::catalog,
                     format::Thread{number_, tid_, defined_start_, seen.name, seen.affinity});
}

void WatchedThread::follow_steps(Time until, bool is_last) {
  const Progress progress(around_.live, number_, std::min(around_.clock.ticks(), until));
  take_samples();
  ring_.read(around_.clock, finder_.pending());
  std::erase_if(finder_.pending(), [&](const Happening& each) { return each.time > until; });
  finder_.place(progress, around_.clock, is_last, samples_);
  samples_until_ = progress.time;
  // Ranks that are sampled at the same instants tell less than ranks sampled in turn, so that is
  // only for steps of under about 0.2 ms, where a thread stops marking each.
  if (finder_.marked_steps().size() >= format::Mark::kPerRing / 4) sampler_.seek_beat();
  for (const format::Snapshots& record : snapshots_.take(finder_.marked_steps(), around_.clock)) {
    around_.scribe.add(Stream::timeline, record);
  }
}

void WatchedThread::add_samples() {
  sampler_.add(samples_, samples_until_, around_.live.threads[number_].last_site.get());
  samples_.clear();
}

bool WatchedThread::read_totals(Totals& totals) {
  // So that a switch since the last reading of the ring does not count as still going on.
  ring_.read(around_.clock, finder_.pending());
  totals.time = around_.clock.read();
  totals.switches = ring_.totals(perf_clock_ns());
  const format::LiveThread& state = around_.live.threads[number_];
  totals.probes = state.probes.acquire();
  totals.probe_time = state.probe_time.get();
  totals.steal = around_.steal.read();

  char buffer[1024];
  const std::string_view scheduler = around_.has_schedstat ? schedstat_.read(buffer) : "";
  totals.cpu_ns = format::number_at(scheduler, 0);
  totals.run_delay_ns = format::number_at(scheduler, 1);
  totals.dispatches = format::number_at(scheduler, 2);
  // Without calls, only its output tells how it gets on.
  if (number_ == 0 && totals.probes == last_.probes) {
    const std::string_view writes = format::after(io_.read(buffer), "syscw: ");
    if (!writes.empty()) totals.writes = format::number_at(writes);
  }
  const format::ProcStat stat(stat_.read(buffer));
  const int64_t ns_per_jiffy = 1'000'000'000 / sysconf(_SC_CLK_TCK);
  if (!around_.has_schedstat) totals.cpu_ns = stat.cpu_jiffies() * ns_per_jiffy;
  totals.system_ns = stat.system_jiffies() * ns_per_jiffy;
  if (number_ == 0) totals.children_cpu_ns = stat.children_jiffies() * ns_per_jiffy;
  totals.minor_faults = stat.minor_faults();
  totals.major_faults = stat.major_faults();
  totals.cpu = stat.cpu();
  totals.name = stat.name();
  totals.affinity = affinity_of(tid_);
  return stat.valid() && stat.state() != 'Z' && stat.state() != 'X' &&
         (!around_.has_schedstat || !scheduler.empty());
}

void WatchedThread::check_cpu_time() {
  char buffer[1024];
  const int64_t cpu_ns = around_.has_schedstat
                             ? format::number_at(schedstat_.read(buffer), 0)
                             : format::ProcStat(stat_.read(buffer)).cpu_jiffies() * 1'000'000'000 /
                                   sysconf(_SC_CLK_TCK);
  checked_cpu_ns_ = std::max(checked_cpu_ns_, cpu_ns);
}

void WatchedThread::split_off_core(const Totals& now, bool is_timed,
                                   format::Witness& witness) const {
  const int64_t window_ns = now.time.monotonic_ns - last_.time.monotonic_ns;
  const int64_t run_delay_ns = now.run_delay_ns - last_.run_delay_ns;
  if (is_timed) {
    const SwitchTotals& from = last_.switches;
    const SwitchTotals& to = now.switches;
    witness.preemptions = to.preemptions - from.preemptions;
    witness.blocks = to.blocks - from.blocks;
    witness.preempted_ns = std::max<int64_t>(to.preempted_ns - from.preempted_ns, 0);
    witness.blocked_ns = std::max<int64_t>(to.blocked_ns - from.blocked_ns, 0);
    // A sleep ends when the thread is woken, not when it gets a core; the scheduler knows the rest.
    const int64_t ended_ns = witness.preempted_ns - to.open_preempted_ns + from.open_preempted_ns;
    const int64_t woken_ns = std::clamp<int64_t>(run_delay_ns - ended_ns, 0, witness.blocked_ns);
    witness.preempted_ns += woken_ns;
    witness.blocked_ns -= woken_ns;
  } else {
    witness.preemptions = now.dispatches - last_.dispatches;
    witness.preempted_ns = std::clamp<int64_t>(run_delay_ns, 0, window_ns);
    // The scheduler adds a wait when it ends and CPU time at its tick, so a few milliseconds of
    // either may be the next look's.
    constexpr int64_t kLagNs = 8'000'000;
    const int64_t rest_ns = window_ns - witness.cpu_ns - witness.preempted_ns;
    const bool may_lag = witness.preempted_ns > kLagNs || witness.preemptions <= 1;
    witness.blocked_ns = rest_ns > (may_lag ? kLagNs : 0) ? std::min(rest_ns, window_ns) : 0;
  }
}

void WatchedThread::ask_host(const Totals& now, bool is_timed, format::Witness& witness) {
  constexpr int64_t kNoticeableNs = 2'000'000;
  const int64_t window_ns = now.time.monotonic_ns - last_.time.monotonic_ns;
  witness.steal_ns = StealWitness::stolen_ns(*last_.steal, *now.steal, now.cpu, window_ns);
  // Most kernels leave stolen time out of a thread's CPU time.
  if (!is_timed) witness.blocked_ns -= std::min(witness.blocked_ns, witness.steal_ns);
  if (around_.has_throttle && witness.preempted_ns > kNoticeableNs) {
    if (around_.throttled_ns < 0) around_.throttled_ns = around_.throttle.look();
    witness.throttled_ns = around_.throttled_ns;
  }
  if (witness.preempted_ns - witness.throttled_ns > std::max(window_ns / 10, kNoticeableNs)) {
    around_.competitor =
        around_.competitors.look(now.cpu, around_.live.process.pid, around_.competitor);
    witness.competitor_pid = around_.competitor.pid;
    witness.competitor = around_.competitor.name;
  }
}

bool WatchedThread::add_witness() {
  Totals now;
  busy_cpu_ = -1;
  if (!read_totals(now)) return false;
  const format::LiveThread& state = around_.live.threads[number_];
  const bool is_timed = ring_.is_open() && now.switches.overruns == last_.switches.overruns;
  format::Witness witness{
      .thread = number_,
      .begin = last_.time.ticks,
      .end = now.time.ticks,
      .exact = is_timed && (state.has_marks.get() || state.adopted),
      .cpu = now.cpu,
      .probes = static_cast<uint32_t>(now.probes - last_.probes),
      .minor_faults = static_cast<uint32_t>(now.minor_faults - last_.minor_faults),
      .major_faults = static_cast<uint32_t>(now.major_faults - last_.major_faults)};
  witness.cpu_ns = now.cpu_ns - last_.cpu_ns;
  witness.children_cpu_ns = now.children_cpu_ns - last_.children_cpu_ns;
  witness.system_ns = now.system_ns - last_.system_ns;
  if (std::min(now.writes, last_.writes) >= 0) witness.writes = now.writes - last_.writes;
  constexpr uint32_t kManyFaults = format::kFaultsPerSample / 8;
  if (witness.minor_faults >= kManyFaults) sampler_.expect_faults();
  pmu_.look(witness);
  if (witness.probes > 0) {
    witness.probe_milli = (now.probe_time - last_.probe_time) * 1000 / witness.probes;
  }
  if (is_timed || around_.has_schedstat) split_off_core(now, is_timed, witness);
  ask_host(now, is_timed, witness);
  around_.scribe.add(Stream::timeline, witness);
  // Runtimes bind and name a thread some time after its start, and hwloc takes it over all CPUs.
  if ((now.name != last_.name || now.affinity != last_.affinity) && defined_start_ != 0)
    define(now);
  if (4 * witness.cpu_ns > now.time.monotonic_ns - last_.time.monotonic_ns) busy_cpu_ = now.cpu;
  last_ = now;
  return true;
}

}  // namespace lagline::observer
