// The driver's way in, the probe's own thread, and the last flush.
#include <unistd.h>

#include <climits>

#include "probes/cuda/activity.h"
#include "probes/cuda/api_calls.h"
#include "probes/cuda/api_table.h"
#include "probes/cuda/counters.h"
#include "probes/cuda/devices.h"
#include "probes/cuda/host_samples.h"
#include "probes/cuda/launch_counts.h"
#include "probes/cuda/ledger.h"
#include "probes/cuda/nvidia/settings.h"
#include "probes/cuda/submissions.h"
#include "probes/cuda/timeline.h"
#include "probes/cuda/timing.h"
#include "probes/cuda/window.h"

namespace lagline::cuda {

nvidia::Driver driver;
nvidia::Cupti cupti;

namespace {

constexpr int64_t kMeanSleepNs = 10'000'000;
constexpr int64_t kFlushEveryMs = 100;
constexpr int64_t kTotalsEveryMs = 1000;
/// About 3 KB each time. The rest wait for their turn, and all are written at the end.
constexpr uint32_t kTotalsEachTime = 160;
/// Counters have to wait for the kernels that are still queued; the flush alone does not.
constexpr int64_t kExitWaitMs = 10'000;
constexpr int64_t kExitWaitWithCountersMs = 60'000;

enum Stage : uint32_t { kNotStarted, kRunning, kAskedToFinish, kFinished };

std::atomic<uint32_t> stage;
std::atomic<bool> injected;
pid_t probed_pid;
nvidia::Cupti::Subscriber subscriber;
Lock caveat_lock;
format::List<const char*, 8> caveats;

void write_catalog(bool last) {
  const uint32_t budget = last ? UINT32_MAX : kTotalsEachTime;
  settle_launch_counts();
  write_totals(budget);
  write_gap_totals(budget / 8);
  list_new_libraries();
}

void finish_probe() {
  write_counters(true);
  flush_activity(true);
  describe_new_devices();
  advance_timeline(INT64_MAX);
  write_catalog(true);
  write_process_record(true);
}

void run_own_thread() {
  const OwnCalls own;
  uint64_t random = recorder::ticks();
  Time next_flush = 0;
  Time next_totals = 0;
  while (stage == kRunning) {
    random = random * 6364136223846793005 + 1442695040888963407;
    // Uneven, so that the samples do not fall into step with the program's loop.
    recorder::wait_while(stage, kRunning, kMeanSleepNs / 2 + (random >> 20) % kMeanSleepNs);
    const Time now = recorder::ticks();
    sample_host_threads(now);
    touch_log_ahead();
    steer_sampling(now, random >> 48);
    if (now < next_flush || stage != kRunning) continue;
    next_flush = now + ticks_for_ms(kFlushEveryMs);
    flush_activity(false);
    advance_timeline(activity_settled_until(now));
    describe_new_devices();
    witness_devices();
    if (now < next_totals) continue;
    next_totals = now + ticks_for_ms(kTotalsEveryMs);
    write_catalog(false);
    write_counters(false);
    write_process_record(false);
  }
  finish_probe();
  stage = kFinished;
  recorder::wake_all(stage);
}

/// The probe's own thread does the work, so that a stuck driver cannot keep the program from
/// ending.
void finish_at_exit() {
  const KeepErrno kept;
  uint32_t running = kRunning;
  if (getpid() != probed_pid || stage != kRunning) return;
  stop_taking_submissions();
  if (!stage.compare_exchange_strong(running, kAskedToFinish)) return;
  recorder::wake_all(stage);
  const int64_t wait_ms = counters_wanted ? kExitWaitWithCountersMs : kExitWaitMs;
  const int64_t deadline_ns = recorder::monotonic_ns() + wait_ms * 1'000'000;
  while (stage != kFinished && recorder::monotonic_ns() < deadline_ns) {
    recorder::wait_while(stage, kAskedToFinish, kMeanSleepNs);
  }
}

void follow_pause(bool paused) {
  if (getpid() != probed_pid || stage != kRunning) return;
  const KeepErrno kept;
  forget_open_calls();
  // Counters go on through a pause, and their window needs the callbacks.
  if (!counters_wanted) enable_api_callbacks(subscriber, !paused);
  set_tracing_paused(paused);
  forget_open_calls();
}

Problem attach_probe() {
  if (Problem problem = driver.open()) return problem;
  if (Problem problem = cupti.open(driver)) return problem;
  load_window();
  if (!reserve_submissions() || !reserve_host_samples() || !reserve_ledger() ||
      !reserve_timeline() || !prepare_callers() || !build_api_table()) {
    return {Message::of("out of memory")};
  }
  // First, so that another profiler that is there already keeps its buffers.
  if (const Status status = cupti.subscribe(&subscriber, on_cupti_callback, nullptr)) {
    return cupti.explain("trace the GPU", status);
  }
  Status status = prepare_activity();
  if (status == 0) status = start_tracing();
  probed_pid = getpid();
  stage = kRunning;
  if (status == 0) prepare_counters();
  if (status != 0 || !recorder::start_own_thread(run_own_thread)) {
    stage = kFinished;
    set_tracing_paused(true);
    cupti.unsubscribe(subscriber);
    return status != 0 ? cupti.explain("trace the GPU", status)
                       : Problem{Message::of("no thread could be started")};
  }
  enable_api_callbacks(subscriber, true);
  if (counters_wanted) {
    cupti.enable_callback(1, subscriber, nvidia::kResources, nvidia::kContextDestroyStarting);
  }
  renew_exit_handler();
  recorder::at_pause(follow_pause);
  return {};
}

}  // namespace

void add_caveat(const char* reason) {
  const Guard guard{caveat_lock};
  if (!guard || caveats.full() || std::ranges::find(caveats, reason) != caveats.end()) return;
  caveats.push_back(reason);
  Message all;
  for (const char* caveat : caveats) {
    all = Message::of("%s%s%s", all.c_str(), all.empty() ? "" : "; ", caveat);
  }
  recorder::set_source("cuda", true, all.view());
}

void renew_exit_handler() { std::atexit(finish_at_exit); }

}  // namespace lagline::cuda

/// The driver calls this from cuInit, if CUDA_INJECTION64_PATH names the library.
LAGLINE_EXPORT int InitializeInjection() {
  using namespace lagline;
  const cuda::KeepErrno kept;
  if (cuda::injected.exchange(true) || !recorder::start() || !recorder::enabled("cuda")) return 1;
  const cuda::Problem problem = cuda::attach_probe();
  recorder::set_source("cuda", !problem, problem.line().view());
  if (problem && std::getenv(nvidia::kCountersVariable) != nullptr) {
    recorder::set_source("gpu-counters", false, problem.line().view());
  }
  return 1;
}

/// What MPI_Pcontrol does, for a program with no MPI. bench/cuda/overhead.py alternates with it.
LAGLINE_EXPORT void lagline_set_paused_v1(int paused) {
  lagline::recorder::set_paused(paused != 0);
}
