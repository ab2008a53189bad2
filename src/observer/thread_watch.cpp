#include "observer/thread_watch.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace lagline::observer {
namespace {

std::string ring_problem_text(int error) {
  // An event on this very thread tells the host's rule from the process's own.
  const bool is_shielded =
      (error == EACCES || error == EPERM) && Descriptor(format::open_ring_event(0, false, 0));
  return is_shielded
             ? "the process may not be looked into: it is not dumpable, or has changed its user"
             : format::ring_problem(error);
}

/// Threads that crowd each other get their CPU time slowly. So while one wants a core, its wait for
/// one counts too.
bool has_been_busy(int32_t pid, int32_t tid) {
  char buffer[1024];
  const format::ProcStat stat = read_task(pid, tid, buffer);
  const int64_t cpu_ns = stat.cpu_jiffies() * (1'000'000'000 / sysconf(_SC_CLK_TCK));
  if (cpu_ns >= kBusyThreadNs || stat.state() != 'R') return cpu_ns >= kBusyThreadNs;
  const std::string_view times =
      format::read_start(task_file(pid, tid, "schedstat").c_str(), buffer);
  return format::number_at(times, 0) + format::number_at(times, 1) >= kBusyThreadNs;
}

/// A lock that is unfair may keep a thread from ever getting busy.
bool is_held_by_mutex(int32_t pid, int32_t tid) {
  const std::optional<SleepState> state = read_sleep_state(pid, tid);
  return state && waits_for_mutex(*state);
}

}  // namespace

ThreadWatch::ThreadWatch(Surroundings around)
    : around_(std::move(around)),
      unwatched_({around_.live.process.start.ticks, 0, around_.steal.read()}) {
  format::Live& live = around_.live;
  format::Scribe& scribe = around_.scribe;
  char buffer[1024];
  // A kernel built without scheduler statistics has no such file, or one of zeroes.
  around_.has_schedstat =
      format::number_at(format::read_start("/proc/self/schedstat", buffer), 2) > 0;
  scribe.set_source("page-faults", true);
  const bool has_steal = !around_.steal.read()->stolen_ns.empty();
  scribe.set_source("steal", has_steal, has_steal ? "" : "/proc/stat cannot be read");
  around_.has_throttle = around_.throttle.start(live.process.pid);
  scribe.set_source("throttling", around_.has_throttle,
                    around_.has_throttle ? "" : "no cgroup with a CPU controller is in view");
  const bool probes_speed = live.wishes.enabled("speed-probe");
  scribe.set_source("speed-probe", probes_speed, probes_speed ? "" : "switched off");
  const char* objection = objection_to_pmu(live);
  if (objection != nullptr) scribe.set_source("pmu", false, objection);
  live.uses_pmu.set(objection == nullptr);
}

void ThreadWatch::report_ring(const WatchedThread& thread, uint32_t number) {
  const bool is_gone = thread.switch_error() == ESRCH || thread.sample_error() == ESRCH;
  const bool failed = !is_gone && (thread.switch_error() != 0 || thread.sample_error() != 0);
  if (std::exchange(reported_ring_, true) && (!failed || reported_ring_problem_)) return;
  reported_ring_problem_ = failed;
  const bool wanted = around_.live.wishes.enabled("switches");
  const bool lacks_switches = !wanted || (failed && thread.switch_error() != 0);
  std::string reason;
  if (lacks_switches) {
    reason = wanted ? ring_problem_text(thread.switch_error()) : "timed switches are switched off";
    reason += around_.has_schedstat ? "; using the scheduler's totals per slice"
                                    : "; preemption cannot be seen";
  }
  around_.scribe.set_source("switches", !lacks_switches || around_.has_schedstat, reason);
  const bool samples = around_.sampler.pace().period_ns(number) != 0;
  const bool lacks_samples = failed && thread.sample_error() != 0;
  around_.scribe.set_source("sampling", samples && (!lacks_samples || number > 0),
                            !samples        ? "switched off"
                            : lacks_samples ? ring_problem_text(thread.sample_error())
                                            : "");
}

void ThreadWatch::let_go(uint32_t number) {
  if (const auto thread = std::move(slots_[number].thread)) {
    thread->follow_steps(INT64_MAX, true);
    thread->add_samples();
    thread->return_marks();
    former_cpu_ns_ += thread->cpu_ns();
  }
}

void ThreadWatch::watch(uint32_t number, int32_t tid) {
  let_go(number);
  Slot& slot = slots_[number];
  const bool is_first = std::exchange(slot.tid, tid) == 0;
  // Threads that come and go may take a number over thousands of times.
  if (!is_first && around_.live.threads[number].ended.acquire()) {
    // Or it has not yet said that it lives, so the next look asks again.
    slot.tid = -1;
    return;
  }
  slot.thread = std::make_unique<WatchedThread>(around_, number, tid, is_first);
  report_ring(*slot.thread, number);
}

bool ThreadWatch::has_number(int32_t tid, uint32_t from) const {
  return std::ranges::any_of(around_.live.threads_in_use().subspan(from),
                             [&](const format::LiveThread& thread) { return thread.tid == tid; });
}

void ThreadWatch::follow_threads() {
  const std::span<format::LiveThread> threads = around_.live.threads_in_use();
  // A process that was watched from outside may have begun a mapping with fewer.
  while (slots_.size() > threads.size()) slots_.pop_back();
  slots_.resize(threads.size());
  for (uint32_t number = 0; number < threads.size(); ++number) {
    format::LiveThread& state = threads[number];
    Slot& slot = slots_[number];
    if (const int32_t tid = state.tid; tid != slot.tid) watch(number, tid);
    // It made its first call just as it was given a number here.
    if (state.adopted && has_number(slot.tid, number + 1) && state.adopted.exchange(false)) {
      state.ended.publish(true);
    }
    if (!slot.thread) continue;
    slot.thread->ask_for_marks();
    if (state.ended.acquire() && state.tid == slot.tid) {
      slot.thread->add_witness();
      let_go(number);
    }
  }
}

void ThreadWatch::take_samples() {
  for (const Slot& slot : slots_) {
    if (slot.thread) slot.thread->take_samples();
  }
}

bool ThreadWatch::is_woken_by_samples() const {
  return std::ranges::any_of(
      slots_, [](const Slot& slot) { return slot.thread && slot.thread->sampler().wakes(); });
}

int64_t ThreadWatch::samples_due_ns() const {
  int64_t due_ns = around_.sampler.next_round_ns();
  for (const Slot& slot : slots_) {
    if (slot.thread) due_ns = std::min(due_ns, slot.thread->sampler().due_ns());
  }
  return due_ns;
}

void ThreadWatch::follow_steps(Time until, bool is_last) {
  around_.clock.follow_perf_clock();
  around_.throttled_ns = -1;
  for (const Slot& slot : slots_) {
    if (slot.thread) slot.thread->follow_steps(until, is_last);
  }
}

void ThreadWatch::look_at(uint32_t number, bool is_readable) {
  if (number >= slots_.size() || !slots_[number].thread) return;
  WatchedThread& thread = *slots_[number].thread;
  thread.add_samples();
  if (thread.sampler().was_refused() && !std::exchange(reported_refusal_, true)) {
    around_.scribe.set_source("sleep-stacks", false,
                              "the process's memory may not be read, as under Yama's ptrace_scope, "
                              "so sleep has no stack and a very deep stack is cut");
  }
  if (!is_readable || thread.add_witness()) return;
  // A thread that has made no call cannot tell of its end.
  format::LiveThread& state = around_.live.threads[number];
  if (state.adopted.exchange(false)) state.ended.publish(true);
}

int64_t ThreadWatch::unseen_cpu_ns(bool takes_turns) {
  int64_t seen_ns = former_cpu_ns_;
  for (const Slot& slot : slots_) {
    if (!slot.thread) continue;
    if (takes_turns) slot.thread->check_cpu_time();
    seen_ns += slot.thread->cpu_ns();
  }
  return process_cpu_ns(around_.live.process.pid) - seen_ns;
}

void ThreadWatch::note_unwatched_work(bool takes_turns) {
  cpu_set_t cpus{};
  sched_getaffinity(around_.live.process.pid, sizeof cpus, &cpus);
  const std::optional<format::UnwatchedWork> work = unwatched_.look(
      {around_.clock.ticks(), unseen_cpu_ns(takes_turns), around_.steal.read()}, cpus);
  if (!work) return;
  around_.scribe.add(format::Stream::timeline, *work);
  awaits_search_ = true;
}

void ThreadWatch::search() {
  constexpr int64_t kPauseFactor = 2000;
  constexpr int64_t kLongestPauseNs = 5'000'000'000;
  constexpr int64_t kShortestIdlePauseNs = 300'000'000;
  format::Live& live = around_.live;
  const int32_t pid = live.process.pid;
  const int64_t now_ns = format::monotonic_ns();
  if (now_ns < (awaits_search_ ? next_search_ns_ : next_idle_search_ns_)) return;

  const int64_t cpu_before_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID);
  bool found = false;
  for_each_number_in(process_file(pid, "task").c_str(), [&](int32_t tid) {
    if (has_number(tid) || !(has_been_busy(pid, tid) || is_held_by_mutex(pid, tid))) {
      return true;
    }
    // The rest is for threads that make calls.
    if (live.add_thread(around_.board, tid, format::kMaxThreads / 4 * 3, true) >= 0)
      return found = true;
    if (!std::exchange(reported_too_many_, true)) {
      around_.scribe.add(format::Stream::catalog,
                         format::Note{"the program had too many threads; later ones that made no "
                                      "call were not watched"});
    }
    return false;
  });
  // Threads that come and go would have it search in vain at every look.
  const int64_t cost_ns = format::clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
  if (std::exchange(awaits_search_, false))
    next_search_ns_ = found ? 0 : now_ns + std::min(cost_ns * kPauseFactor, kLongestPauseNs);
  next_idle_search_ns_ =
      found ? 0 : now_ns + std::max(cost_ns * kPauseFactor, kShortestIdlePauseNs);
  if (!found) return;
  follow_threads();
  unwatched_.lower_to(unseen_cpu_ns(true));
}

std::vector<int32_t> ThreadWatch::busy_cpus() const {
  std::vector<int32_t> cpus;
  for (const Slot& slot : slots_) {
    if (slot.thread && slot.thread->busy_cpu() >= 0) cpus.push_back(slot.thread->busy_cpu());
  }
  return cpus;
}

}  // namespace lagline::observer
