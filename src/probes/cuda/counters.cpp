#include "probes/cuda/counters.h"

#include <utility>

#include "probes/cuda/api_calls.h"
#include "probes/cuda/counter_session.h"
#include "probes/cuda/counter_totals.h"
#include "probes/cuda/timing.h"
#include "probes/cuda/window.h"

namespace lagline::cuda {
namespace {

constexpr char kCounterSource[] = "gpu-counters";

struct CountedContext {
  nvidia::Context context;
  uint32_t device;
  CounterSession session;
  bool usable;
  /// 0 while it is not counting.
  Time counting_since;
};

Lock counters_lock;
nvidia::Profiler profiler;
DeviceCounters* device_counters;
constinit CountedContext counted_contexts[2 * format::kMaxGpuDevices] = {};
Message counters_failure;
bool counters_finished;
/// With chosen kernels the lock is held across a launch, so that no other thread's gets counted.
__thread bool holding_counters_lock;

/// A bit for each device: it has had a launch; it is being counted; and it was counted or not
/// against the window's wish.
std::atomic<uint32_t> launched_devices, counted_devices, misjudged_devices;
std::atomic<bool> has_exchanged;

/// NCCL's kernel on one GPU ends only once the process has launched its fellow on another. So such
/// a process must wait neither for a GPU nor for a thread that does.
bool must_not_wait() {
  const uint32_t devices = launched_devices;
  return has_exchanged && (devices & (devices - 1)) != 0;
}

uint32_t bit_of(uint32_t device) { return device < format::kMaxGpuDevices ? 1U << device : 0; }

/// Returns whether counting can begin or end before this launch.
bool may_follow_window(uint32_t device, bool chosen) {
  launched_devices |= bit_of(device);
  if (!must_not_wait()) return true;
  const bool is_counted = (counted_devices & bit_of(device)) != 0;
  if (is_counted != (chosen && window_is_open())) misjudged_devices |= bit_of(device);
  return false;
}

void fail_counters(const Problem& problem) {
  if (counters_failure.empty()) counters_failure = problem.line();
  recorder::set_source(kCounterSource, false, counters_failure.view());
}

void retire_context(CountedContext& counted) {
  counted.session.release();
  counted.usable = false;
  counted.counting_since = 0;
}

/// Runs `action` with the context current. If it fails, the context is counted no more.
void run_in_context(CountedContext& counted, auto&& action) {
  const OwnCalls own;
  Problem problem;
  if (const Status status = driver.push_context(counted.context)) {
    problem = {Message::of("the program's context was gone (%s)", driver.explain(status))};
  } else {
    problem = action();
    nvidia::Context popped = nullptr;
    driver.pop_context(&popped);
  }
  if (problem) {
    fail_counters(problem);
    retire_context(counted);
  }
}

/// Null if the context is not counted. Sets it up at its first launch.
CountedContext* find_counted(nvidia::Context context, uint32_t device) {
  CountedContext* vacant = nullptr;
  for (CountedContext& counted : counted_contexts) {
    if (counted.context == context) return counted.usable ? &counted : nullptr;
    if (counted.context == nullptr && vacant == nullptr) vacant = &counted;
  }
  if (vacant == nullptr || device >= format::kMaxGpuDevices || capture_under_way()) return nullptr;
  CountedContext& counted = *vacant;
  counted = {.context = context, .device = device, .usable = device_counters[device].claim(device)};
  if (!counted.usable) return nullptr;
  run_in_context(counted, [&] {
    return counted.session.set_up(profiler, context, device, device_counters[device].metrics());
  });
  renew_exit_handler();
  return counted.usable ? &counted : nullptr;
}

void start_counting(CountedContext& counted) {
  if (counted.counting_since != 0) return;
  if (capture_under_way()) {
    return fail_counters({Message::of("the window opened while a graph was being captured")});
  }
  run_in_context(counted, [&] {
    // Kernels that are still queued keep their timing.
    driver.synchronize();
    set_untimed(kForCounters, true);
    counted.counting_since = recorder::ticks();
    counted_devices |= bit_of(counted.device);
    return counted.session.begin();
  });
}

void stop_counting(CountedContext& counted) {
  if (counted.counting_since == 0) return;
  run_in_context(counted, [&] {
    double values[nvidia::kMaxCounters] = {};
    const Problem problem = counted.session.end(values);
    if (!problem && (misjudged_devices & bit_of(counted.device)) == 0) {
      device_counters[counted.device].add(values, recorder::ticks() - counted.counting_since);
    }
    return problem;
  });
  counted.counting_since = 0;
  counted_devices &= ~bit_of(counted.device);
}

void resume_timing_if_idle() {
  const auto counting = [](const CountedContext& counted) { return counted.counting_since != 0; };
  if (is_untimed(kForCounters) && std::ranges::none_of(counted_contexts, counting)) {
    set_untimed(kForCounters, false);
  }
}

/// During a capture it waits for the next chance, which comes before anything more is launched.
void stop_all_counting() {
  if (must_not_wait()) {
    misjudged_devices |= counted_devices;
    return;
  }
  if (!capture_under_way()) std::ranges::for_each(counted_contexts, stop_counting);
  resume_timing_if_idle();
}

void prepare_for_launch(nvidia::Context context, uint32_t device, bool chosen) {
  // Asked again, since the lock may have taken long.
  if (counters_finished || !may_follow_window(device, chosen)) return;
  CountedContext* counted = find_counted(context, device);
  if (!window_is_open() || !chosen) return stop_all_counting();
  if (counted != nullptr) start_counting(*counted);
  resume_timing_if_idle();
}

Message explain_no_values() {
  for (const DeviceCounters& device : std::span(device_counters, format::kMaxGpuDevices)) {
    if (device.held_by_another()) return Message::of("another rank on the same GPU reads them");
  }
  const Message window = explain_window();
  if (!window.empty()) return window;
  return Message::of(has_chosen_kernels() ? "no kernel that --counters-kernel names was launched"
                                          : "no kernel was launched on the devices asked for");
}

void finish_counters() {
  if (std::exchange(counters_finished, true)) return;
  for (CountedContext& counted : counted_contexts) {
    stop_counting(counted);
    const OwnCalls own;
    retire_context(counted);
  }
  bool counted_any = false;
  Message reason = counters_failure;
  for (uint32_t number = 0; number < format::kMaxGpuDevices; ++number) {
    DeviceCounters& device = device_counters[number];
    if (reason.empty() && (misjudged_devices & bit_of(number)) != 0 && is_asked_for(number) &&
        !device.held_by_another()) {
      reason = Message::of(
          "GPU %u lacks the time from NCCL's first operation on: in a process with several GPUs, "
          "counting cannot begin or end after that",
          number);
    }
    const Message missing = device.write(true);
    if (reason.empty()) reason = missing;
    counted_any |= device.intervals() > 0;
    device.give_up();
  }
  if (reason.empty()) reason = counted_any ? explain_window() : explain_no_values();
  recorder::set_source(kCounterSource, counted_any, reason.view());
}

}  // namespace

bool counters_wanted;

void prepare_counters() {
  if (!load_counter_requests()) return;
  if (const Problem problem = profiler.open(cupti)) return fail_counters(problem);
  device_counters = reserve_array<DeviceCounters>(format::kMaxGpuDevices);
  if (device_counters == nullptr) return fail_counters({Message::of("out of memory")});
  recorder::set_source(kCounterSource, false, "the process ended before they were read");
  counters_wanted = true;
}

void counters_before_launch(nvidia::Context context, uint32_t device, const char* symbol) {
  const std::string_view name = symbol != nullptr ? symbol : "";
  window_event_begins(Trigger::kernel, name);
  const bool chosen = is_chosen_kernel(name);
  if (!may_follow_window(device, chosen) || !counters_lock.acquire()) return;
  prepare_for_launch(context, device, chosen);
  holding_counters_lock = has_chosen_kernels();
  if (!holding_counters_lock) counters_lock.release();
}

void counters_after_launch(const char* symbol) {
  if (std::exchange(holding_counters_lock, false)) {
    stop_all_counting();
    counters_lock.release();
  }
  if (window_event_ends(Trigger::kernel, symbol != nullptr ? symbol : "")) close_counters();
}

void counters_before_graph(nvidia::Context context, uint32_t device) {
  if (has_chosen_kernels() || !may_follow_window(device, true)) return;
  if (const Guard guard{counters_lock}) prepare_for_launch(context, device, true);
}

void counters_before_exchange() {
  if (has_exchanged) return;
  // A thread that has found it safe to wait does so first.
  const Guard guard{counters_lock};
  has_exchanged = true;
}

void close_counters() {
  if (!counters_wanted) return;
  if (must_not_wait()) {
    misjudged_devices |= counted_devices;
  } else if (const Guard guard{counters_lock}) {
    stop_all_counting();
  }
}

void release_counters(nvidia::Context context) {
  const Guard guard{counters_lock};
  if (!guard) return;
  for (CountedContext& counted : counted_contexts) {
    if (counted.context != context) continue;
    stop_counting(counted);
    const OwnCalls own;
    retire_context(counted);
    counted.context = nullptr;
  }
  resume_timing_if_idle();
}

void give_up_counters() {
  if (!counters_wanted) return;
  const Guard guard{counters_lock};
  if (!guard || counters_finished) return;
  // A window that has closed for good has lost nothing.
  if (!window_has_ended()) {
    fail_counters({Message::of("counting ended when the program's own profiler took CUPTI")});
  }
  finish_counters();
  resume_timing_if_idle();
}

void write_counters(bool last) {
  if (!counters_wanted) return;
  if (last) {
    if (const Guard guard{counters_lock}) finish_counters();
  } else if (counters_lock.try_acquire()) {
    for (DeviceCounters& device : std::span(device_counters, format::kMaxGpuDevices)) {
      device.write(false);
    }
    counters_lock.release();
  }
}

}  // namespace lagline::cuda
