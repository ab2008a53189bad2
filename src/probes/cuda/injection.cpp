// The driver's way in, and the last flush.
#include <unistd.h>

#include "probes/cuda/api_calls.h"
#include "probes/cuda/api_table.h"
#include "probes/cuda/counters.h"
#include "probes/cuda/devices.h"
#include "probes/cuda/handover.h"
#include "probes/cuda/host_samples.h"
#include "probes/cuda/ledger.h"
#include "probes/cuda/nvidia/settings.h"
#include "probes/cuda/process_record.h"
#include "probes/cuda/submissions.h"
#include "probes/cuda/time_limit.h"
#include "probes/cuda/timeline.h"
#include "probes/cuda/timing.h"
#include "probes/cuda/tool_entries.h"
#include "probes/cuda/upkeep.h"
#include "probes/cuda/window.h"
#include "recorder/hands_off.h"

namespace lagline::cuda {

nvidia::Driver driver;
nvidia::Cupti cupti;

namespace {

/// Counters have to wait for the kernels that are still queued; the flush alone does not.
constexpr int64_t kExitWaitMs = 10'000;
constexpr int64_t kExitWaitWithCountersMs = 60'000;
constexpr int64_t kImmediateExitWaitMs = 1000;

std::atomic<bool> running;
std::atomic<bool> injected;
pid_t probed_pid;
Lock caveat_lock;
format::List<const char*, 8> caveats;

void ask_for_the_rest() {
  write_counters(true);
  stop_using_cupti();
  describe_new_devices();
}

void finish_within(int64_t limit_ms) {
  const KeepErrno kept;
  if (recorder::is_hands_off() || getpid() != probed_pid || !running.exchange(false)) return;
  stop_taking_submissions();
  const OwnCalls own;
  const Unrecorded unrecorded;
  // A stuck driver must not keep the program from ending.
  const bool answered = run_within(limit_ms, ask_for_the_rest);
  advance_timeline(INT64_MAX);
  tend_in_full();
  finish_process_record(answered);
}

void finish_at_exit() { finish_within(counters_wanted ? kExitWaitWithCountersMs : kExitWaitMs); }

/// That is how Python's forked workers end.
void finish_at_immediate_exit() {
  if (!recorder::inside_call() && !makes_own_calls()) finish_within(kImmediateExitWaitMs);
}

void follow_pause(bool paused) {
  if (getpid() != probed_pid || !running) return;
  const KeepErrno kept;
  set_cupti_paused(paused);
}

Problem attach_probe() {
  const OwnCalls own;
  if (Problem problem = driver.open()) return problem;
  if (Problem problem = cupti.open(driver, serving_cupti())) return problem;
  choose_serving_cupti(cupti.library);
  load_window();
  prepare_timing();
  if (!reserve_submissions() || !reserve_host_samples() || !reserve_ledger() ||
      !reserve_timeline() || !reserve_nccl_launches() || !prepare_callers() || !build_api_table()) {
    return {Message::of("out of memory")};
  }
  if (const Status status = start_using_cupti()) return cupti.explain("trace the GPU", status);
  probed_pid = getpid();
  prepare_launch_lines();
  running = true;
  start_process_record();
  renew_exit_handler();
  recorder::at_immediate_exit(finish_at_immediate_exit);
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

/// What MPI_Pcontrol does, for a program with no MPI. Tests and benchmarks use it.
LAGLINE_EXPORT void lagline_set_paused_v1(int paused) {
  lagline::recorder::set_paused(paused != 0);
}
