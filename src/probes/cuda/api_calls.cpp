#include "probes/cuda/api_calls.h"

#include <utility>

#include "probes/cuda/api_table.h"
#include "probes/cuda/counters.h"
#include "probes/cuda/devices.h"
#include "probes/cuda/launch_counts.h"
#include "probes/cuda/ledger.h"
#include "probes/cuda/submissions.h"
#include "probes/cuda/timing.h"
#include "probes/cuda/upkeep.h"
#include "probes/cuda/window.h"

namespace lagline::cuda {
namespace {

using nvidia::ApiCallback;

/// The call that the program made. The runtime makes the driver's calls inside it.
struct OpenCall {
  const ApiFunction* function;
  /// Null if the call is no step, as when MPI or NCCL made it.
  recorder::Thread* step;
  Submission* submission;
  /// For the driver's launch inside it: timing_epoch at its start, and its class if it was needed.
  uint32_t epoch;
  uint32_t gpu_class;
  LaunchCount* count;
  bool captured;
  bool own;
};

__thread OpenCall open_call __attribute__((tls_model("initial-exec")));
std::atomic<uint32_t> callback_generation;
/// callback_generation at the thread's last call; 0 before its first.
__thread uint32_t seen_generation __attribute__((tls_model("initial-exec")));
/// 0 until the process begins to exit.
std::atomic<int64_t> exiting_since_ns;
std::atomic<const OpenCall*> exiting_thread;
std::atomic<int32_t> open_captures;

const nvidia::LaunchShape& shape_of(const ApiFunction& function, const ApiCallback& call) {
  const auto* words = static_cast<const void* const*>(call.parameters);
  return *static_cast<const nvidia::LaunchShape*>(
      function.kind == ApiKind::launch_with_config ? words[0] : words + 1);
}

bool has_shape(const ApiFunction& function, const ApiCallback& call) {
  return function.kind == ApiKind::launch || *static_cast<void* const*>(call.parameters) != nullptr;
}

/// A launch into a stream that is being captured runs nothing.
bool is_captured(const ApiFunction& function, const ApiCallback& call) {
  if (!capture_under_way()) return false;
  nvidia::StreamHandle stream = shape_of(function, call).stream;
  if (stream == nullptr) {
    if (!function.per_thread_stream) return false;
    stream = reinterpret_cast<nvidia::StreamHandle>(nvidia::kPerThreadStream);
  }
  const OwnCalls own;
  int status = 0;
  return driver.stream_is_capturing(stream, &status) == 0 && status != 0;
}

uint32_t device_of_call(const ApiCallback& call) {
  // Context numbers are never used again, so a context's device is asked for once.
  static std::atomic<uint64_t> known[64];
  std::atomic<uint64_t>& slot = known[call.context_id % std::size(known)];
  const uint64_t entry = slot.load(std::memory_order_relaxed);
  if (entry != 0 && entry >> 32 == call.context_id) return static_cast<uint32_t>(entry) - 1;
  uint32_t device = 0;
  if (cupti.device_of(call.context, &device) == 0) {
    slot = uint64_t{call.context_id} << 32 | (device + 1);
    note_device_in_use(device);
    const OwnCalls own;
    describe_new_devices();
  }
  return device;
}

/// Sets the call's class and, if it has been seen before, its count.
void classify_launch(OpenCall& open, const ApiFunction& function, const ApiCallback& call) {
  const nvidia::LaunchShape& shape = shape_of(function, call);
  const uint64_t key = launch_key(call, shape, open.submission->region);
  open.count = find_launch_count(key);
  if (open.count != nullptr) {
    open.gpu_class = open.count->gpu_class.load(std::memory_order_relaxed);
    return;
  }
  const Operation launch{.device = device_of_call(call),
                         .name = call.symbol,
                         .grid = {shape.grid[0], shape.grid[1], shape.grid[2]},
                         .block = {shape.block[0], shape.block[1], shape.block[2]},
                         .dynamic_shared_bytes = shape.dynamic_shared_bytes};
  open.gpu_class = classify(launch, open.submission->site).id;
  add_launch_count(key, open.gpu_class, open.submission->region);
}

void begin_launch(OpenCall& open, const ApiFunction& function, const ApiCallback& call) {
  open.submission->announced = true;
  open.gpu_class = 0;
  open.captured = !has_shape(function, call) || is_captured(function, call);
  open.submission->exchanges = exchanges_of_launch(call.symbol, open.captured);
  if (open.captured) return;
  const uint32_t device = device_of_call(call);
  if (counters_wanted) counters_before_launch(call.context, device, call.symbol);
  if (is_untimed(kForSampling)) {
    classify_launch(open, function, call);
    if (predicted_time(open.gpu_class) == 0) set_untimed(kForSampling, false);
  }
  open.epoch = timing_epoch;
}

void count_untimed_launch(OpenCall& open, const ApiFunction& function, const ApiCallback& call) {
  if (open.gpu_class == 0) classify_launch(open, function, call);
  add_untimed_work(open.submission->begin,
                   is_untimed(kForCounters) ? 0 : predicted_time(open.gpu_class));
  if (open.count != nullptr) {
    ++open.count->pending;
  } else {
    add_untimed(open.gpu_class, open.submission->region, 1, 0);
  }
}

void end_launch(OpenCall& open, const ApiFunction& function, const ApiCallback& call) {
  if (open.captured) return;
  const bool surely_timed = open.epoch % 2 == 0 && open.epoch == timing_epoch;
  Claim claim = Claim::none;
  if (!surely_timed && *call.result == 0 &&
      open.submission->claim.compare_exchange_strong(claim, Claim::by_callback)) {
    count_untimed_launch(open, function, call);
  }
  if (counters_wanted) counters_after_launch(call.symbol);
  // Should the same call launch again, that is a submission of its own.
  open.submission->end.store(recorder::ticks(), std::memory_order_relaxed);
  open.submission = nullptr;
}

void before_graph_work(const ApiFunction& function, const ApiCallback& call, bool in_runtime) {
  forbid_sampling();
  if (is_untimed(kForSampling)) set_untimed(kForSampling, false);
  if (function.kind != ApiKind::graph_launch || in_runtime) return;
  const uint32_t device = device_of_call(call);
  if (counters_wanted) counters_before_graph(call.context, device);
  if (is_untimed(kForCounters)) {
    add_untimed_work(recorder::ticks(), 0);
    add_caveat("kernels in graphs are missing from the kernel counts while counters are read");
  }
}

/// Follows a graph from its capture to its launches, for the NCCL operations in it.
void follow_graph(const ApiFunction& function, const ApiCallback& call) {
  if (!function.builds_graph()) return;
  const auto* words = static_cast<void* const*>(call.parameters);
  const auto handle_at = [&](size_t word) -> const void* {
    return *call.result == 0 && words[word] != nullptr ? *static_cast<void**>(words[word])
                                                       : nullptr;
  };
  if (function.kind == ApiKind::end_capture) end_captured_graph(handle_at(1));
  if (function.kind == ApiKind::instantiate) copy_graph(words[1], handle_at(0));
  if (function.kind == ApiKind::update_graph && *call.result == 0) copy_graph(words[1], words[0]);
}

void begin_submission(OpenCall& open, const ApiCallback& call) {
  if (open.submission != nullptr && open.submission->correlation == call.correlation) return;
  const recorder::Thread* thread = recorder::current_thread;
  if (open.step != nullptr) {
    open.submission = add_submission(call.correlation, thread->path->site, thread->begin);
  } else {
    const uint32_t site = recorder::inside_call() ? thread->path->site : 0;
    open.submission = add_submission(call.correlation, site, recorder::ticks());
  }
}

void end_program_call(OpenCall& open, const ApiFunction& function, const ApiCallback& call) {
  const Status result = *call.result;
  const uint64_t bytes = function.bytes_word != 0 && result == 0
                             ? static_cast<const uint64_t*>(call.parameters)[function.bytes_word]
                             : 0;
  if (function.submits() && exiting_since_ns != 0) recorder::count_dropped(1);
  const Time now = recorder::ticks();
  if (open.submission != nullptr) open.submission->end.store(now, std::memory_order_relaxed);
  // Within the call, so that the program's own code is not taken for slow.
  tend_after_call(now, function.waits && result == 0);
  if (open.step == nullptr) {
    if (recorder::inside_call()) recorder::add_counted(*function.name, bytes);
  } else if (function.kind == ApiKind::query && result == nvidia::kCudaNotReady) {
    recorder::leave_empty_poll(open.step);
  } else {
    recorder::leave(open.step, {.bytes = bytes});
  }
  open = {};
}

/// A thread that launches while another exits can crash in the runtime's teardown, and CUPTI makes
/// that teardown longer. So it is held back, but only briefly: a destructor may be waiting for it.
void hold_back_during_exit(const OpenCall& open) {
  constexpr int64_t kLongestHoldNs = 2'000'000'000;
  const int64_t since_ns = exiting_since_ns.load(std::memory_order_acquire);
  if (since_ns == 0 || exiting_thread == &open) return;
  std::atomic<uint32_t> never_woken = 0;
  for (int64_t left_ns = 0; (left_ns = since_ns + kLongestHoldNs - recorder::monotonic_ns()) > 0;) {
    recorder::wait_while(never_woken, 0, left_ns);
  }
}

/// Ends a step whose time is compared with no other, but stays in the regions around it.
void end_skipped_step(recorder::Thread* thread) {
  thread->begin = recorder::ticks();
  recorder::add_step(thread, format::CellKind::paused, 0, thread->begin, {});
  recorder::reopen_gate(thread);
}

/// When it ended is unknown.
void end_unheard_call(recorder::Thread* thread) {
  if (thread->gate != recorder::kSplitCall) return;
  thread->live->open_site.set(0);
  end_skipped_step(thread);
}

void on_enter(OpenCall& open, ApiFunction& function, const ApiCallback& call, bool in_runtime,
              recorder::Caller callback) {
  const uint32_t generation = callback_generation.load(std::memory_order_relaxed);
  if (seen_generation != generation) [[unlikely]] {
    if (open.step != nullptr) end_unheard_call(open.step);
    open = {};
    if (std::exchange(seen_generation, generation) != 0) skip_fragment(callback);
  }
  if (open.function == nullptr) {
    if (function.submits()) hold_back_during_exit(open);
    open.function = &function;
    open.step = recorder::enter_split(*function.name,
                                      find_program_caller(function.callers, callback, in_runtime));
  }
  if (counters_wanted) window_event_begins(Trigger::call, function.name->text);
  if (function.submits()) {
    begin_submission(open, call);
    steer_sampling(open.submission->begin);
  }
  if (function.launches()) {
    begin_launch(open, function, call);
  } else if (function.kind == ApiKind::graph_launch || function.kind == ApiKind::begin_capture) {
    if (function.kind == ApiKind::begin_capture) ++open_captures;
    before_graph_work(function, call, in_runtime);
    if (function.kind == ApiKind::graph_launch && !in_runtime) {
      open.submission->exchanges = exchanges_of_graph(*static_cast<void* const*>(call.parameters));
      open.submission->is_unknown_graph = open.submission->exchanges.count == 0;
    }
  } else if (function.copies) {
    open.submission->exchanges = exchanges_of_copy();
  }
  if (function.submits() && (function.transfers || !is_untimed(kForSampling))) {
    find_launch_line(open.submission->line);
  }
}

void on_exit(OpenCall& open, const ApiFunction& function, const ApiCallback& call) {
  if (open.function == nullptr) return;
  if (function.kind == ApiKind::unload) forget_launch_keys();
  follow_graph(function, call);
  if (function.launches() && open.submission != nullptr) end_launch(open, function, call);
  if (function.kind == ApiKind::end_capture ||
      (function.kind == ApiKind::begin_capture && *call.result != 0)) {
    if (--open_captures < 0) ++open_captures;
  }
  if (counters_wanted && window_event_ends(Trigger::call, function.name->text)) close_counters();
  if (open.function == &function) end_program_call(open, function, call);
}

}  // namespace

void on_api_callback(nvidia::CallbackDomain domain, uint32_t id, const ApiCallback& call,
                     recorder::Caller callback) {
  OpenCall& open = open_call;
  ApiFunction* function = open.own ? nullptr : find_api_function(domain, id);
  if (function == nullptr) return;
  const KeepErrno kept;
  if (call.is_exit != 0) {
    on_exit(open, *function, call);
  } else {
    on_enter(open, *function, call, domain == nvidia::kRuntimeApi, callback);
  }
}

void on_context_ending(nvidia::Context context) {
  if (!counters_wanted || open_call.own) return;
  const KeepErrno kept;
  release_counters(context);
}

void skip_fragment(recorder::Caller caller) {
  if (recorder::Thread* thread = recorder::begin_step(caller, Domain::cuda))
    end_skipped_step(thread);
}

void forget_open_calls() { ++callback_generation; }

void stop_taking_submissions() {
  exiting_thread = &open_call;
  exiting_since_ns = recorder::monotonic_ns();
}

bool capture_under_way() { return open_captures.load(std::memory_order_relaxed) > 0; }

void forget_captures() { open_captures = 0; }

bool makes_own_calls() { return open_call.own; }

OwnCalls::OwnCalls() : outermost_(!std::exchange(open_call.own, true)) {}
OwnCalls::~OwnCalls() {
  if (outermost_) open_call.own = false;
}

}  // namespace lagline::cuda
