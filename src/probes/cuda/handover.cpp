#include "probes/cuda/handover.h"

#include <unistd.h>

#include "probes/cuda/activity.h"
#include "probes/cuda/api_calls.h"
#include "probes/cuda/api_table.h"
#include "probes/cuda/counters.h"
#include "probes/cuda/process_record.h"
#include "probes/cuda/submissions.h"
#include "probes/cuda/subscription.h"
#include "probes/cuda/timeline.h"
#include "probes/cuda/timing.h"
#include "probes/cuda/upkeep.h"

namespace lagline::cuda {
namespace {

using nvidia::ApiCallback;
using nvidia::CallbackDomain;

/// CUPTI's thread hands over full buffers this often, also while the GPU is never idle.
constexpr uint32_t kFlushPeriodMs = 100;

enum class Listener : uint8_t { tool, probe, nobody };

enum class Holder : uint8_t {
  /// Or nobody, before the probe has started.
  tool,
  /// The tool is idle, and the probe waits for the next CUDA call.
  listening_probe,
  probe,
};

/// A thread's last call of one API. The tool must not hear the end of one that began unheard by it.
struct LastCall {
  uint32_t id;
  uint32_t correlation;
  Listener listener;
};

void on_any_callback(void*, CallbackDomain domain, uint32_t id, const void* data);

Lock handover_lock;
constinit ToolState tool = {};
std::atomic<Holder> cupti_holder;
constinit Subscription subscription{tool, on_any_callback};
uint32_t tool_calls_under_way;
/// 0 until the probe has started. A forked child leaves CUPTI alone.
std::atomic<pid_t> started_in;
bool may_take_up;
/// Counters go on through a pause, and their window needs the callbacks.
std::atomic<bool> deaf_for_pause;
std::atomic<bool> has_traced;
/// The latest call that began while the probe had CUPTI, or 0. If its thread is held up, its record
/// is made only once the tool has CUPTI, but is timed by the probe's clock.
std::atomic<uint32_t> last_own_call;
__thread LastCall last_calls[2] __attribute__((tls_model("initial-exec")));

void request_any_buffer(uint8_t** memory, size_t* bytes, size_t* max_records) {
  // A launch on another thread may ask for room just after a handover.
  if (has_traced && !tool.expects_records) return lend_buffer(memory, bytes, max_records);
  *memory = nullptr;
  *bytes = *max_records = 0;
  if (const auto request = tool.request_buffer.load()) request(memory, bytes, max_records);
  if (*memory != nullptr) ++tool.buffers_out;
}

void complete_any_buffer(nvidia::Context context, uint32_t stream, uint8_t* memory, size_t bytes,
                         size_t used_bytes) {
  if (is_own_buffer(memory)) {
    const KeepErrno kept;
    const Unrecorded unrecorded;
    take_buffer(memory, bytes, used_bytes);
    return tend_after_buffer();
  }
  if (memory == nullptr && cupti_holder == Holder::probe) return;
  if (const auto complete = tool.complete_buffer.load()) {
    if (last_own_call != 0) used_bytes = without_records_until(last_own_call, memory, used_bytes);
    complete(context, stream, memory, bytes, used_bytes);
  }
  if (memory != nullptr) --tool.buffers_out;
}

void hand_over() {
  give_up_counters();
  set_untimed(kForTool, true);
  flush_activity(true);
  break_timeline();
  cupti_holder = Holder::tool;
  use_other_clock(tool.clock());
  cupti.set_flush_period(tool.flush_period_ms);
  note_handed_over(true);
  tend_in_full();
}

Status take_up() {
  if (!has_traced.exchange(true) && !tool.has_settings) share_buffers_among_threads();
  forget_captures();
  forget_open_calls();
  tool.expects_records = false;
  cupti_holder = Holder::probe;
  Status status = use_own_clock();
  if (status == 0) status = cupti.set_buffer_callbacks(request_any_buffer, complete_any_buffer);
  // Whatever CUPTI has dropped meanwhile was the tool's.
  size_t dropped = 0;
  cupti.dropped_records(nullptr, 0, &dropped);
  if (status == 0) status = set_untimed(kForTool, false);
  if (status == 0) {
    cupti.set_flush_period(kFlushPeriodMs);
    note_handed_over(false);
    return 0;
  }
  set_untimed(kForTool, true);
  use_other_clock(tool.clock());
  cupti_holder = Holder::tool;
  may_take_up = false;
  return status;
}

/// The tool's last records must not end up in the probe's buffers, nor must the probe flush for it:
/// PyTorch throws away what it gets before it asks.
bool tool_has_its_records() {
  const int64_t since_ns = tool.unflushed_since_ns();
  return tool.buffers_out <= 0 &&
         (since_ns == 0 || recorder::monotonic_ns() - since_ns > kSettlingMs * 1'000'000);
}

void try_to_take_up() {
  if (!handover_lock.try_acquire()) return;
  if (cupti_holder == Holder::listening_probe && may_take_up && tool_has_its_records()) {
    const KeepErrno kept;
    const Unrecorded unrecorded;
    if (take_up() != 0) add_caveat("CUPTI failed after the program's own profiler was done");
  }
  handover_lock.release();
}

void note_own_call(uint32_t correlation) {
  uint32_t last = last_own_call.load(std::memory_order_relaxed);
  while ((last == 0 || static_cast<int32_t>(correlation - last) > 0) &&
         !last_own_call.compare_exchange_weak(last, correlation)) {
  }
}

Listener listener_for(CallbackDomain domain, uint32_t id, const ApiCallback& call) {
  LastCall& last = last_calls[domain - nvidia::kDriverApi];
  const bool begins = call.is_exit == 0;
  if (!begins && last.id == id && last.correlation == call.correlation) return last.listener;
  if (begins && cupti_holder == Holder::listening_probe) try_to_take_up();
  Listener listener = Listener::probe;
  if (cupti_holder != Holder::probe || deaf_for_pause) {
    listener = tool.wants(domain, id) ? Listener::tool : Listener::nobody;
  }
  if (begins) last = {id, call.correlation, listener};
  if (begins && listener == Listener::probe) note_own_call(call.correlation);
  return listener;
}

void on_any_callback(void*, CallbackDomain domain, uint32_t id, const void* data) {
  if (is_api(domain)) {
    const auto& call = *static_cast<const ApiCallback*>(data);
    const Listener listener = listener_for(domain, id, call);
    if (listener == Listener::probe) on_api_callback(domain, id, call, LAGLINE_CALLER());
    if (listener != Listener::tool) return;
  } else if (domain == nvidia::kResources && id == nvidia::kContextDestroyStarting) {
    on_context_ending(static_cast<const nvidia::ResourceCallback*>(data)->context);
  }
  const nvidia::Cupti::Callback callback = tool.callback;
  if (callback == nullptr || !tool.wants(domain, id)) return;
  callback(tool.callback_data, domain, id, data);
}

Status listen_if_tool_is_idle() {
  if (!may_take_up || cupti_holder != Holder::tool || tool_calls_under_way > 0 || !tool.is_idle()) {
    return 0;
  }
  const Status status = deaf_for_pause ? 0 : subscription.join();
  if (status == 0) cupti_holder = Holder::listening_probe;
  return status;
}

void step_aside(recorder::Caller caller) {
  const Holder before = cupti_holder;
  if (before == Holder::probe) skip_fragment(caller);
  const Unrecorded unrecorded;
  if (before == Holder::probe) hand_over();
  cupti_holder = Holder::tool;
  // Another thread was just launching. The tool's records must not follow into that buffer.
  if (has_lent_buffers() && !tool.expects_records) flush_activity(true);
}

/// With the probe tracing, the tool has nothing on and nothing to fetch.
bool changes_nothing(const ToolCall& call) {
  return cupti_holder == Holder::probe &&
         (call.effect == ToolEffect::flush || call.effect == ToolEffect::disable_kind);
}

Status set_tool_buffers(ToolCall call) {
  if (call.words[0] == 0 || call.words[1] == 0) return call.make();
  tool.request_buffer = call.pointer<nvidia::Cupti::BufferRequested>(0);
  tool.complete_buffer = call.pointer<nvidia::Cupti::BufferCompleted>(1);
  call.words[0] = reinterpret_cast<uintptr_t>(request_any_buffer);
  call.words[1] = reinterpret_cast<uintptr_t>(complete_any_buffer);
  return call.make();
}

/// For calls that may wait for CUPTI's thread, on which the tool may be making another.
Status without_lock(auto&& action) {
  ++tool_calls_under_way;
  handover_lock.release();
  const Status status = action();
  while (!handover_lock.acquire()) {
  }
  --tool_calls_under_way;
  return status;
}

/// CUPTI cannot safely be started again at once, and no later moment would come. So it stays
/// attached, and all that the tool had on is switched off. Only CUPTI can end the tool's sessions.
Status finalize_for_tool(const ToolCall& call) {
  if (may_take_up && !tool.has_sessions()) {
    for (uint32_t kind = 0; kind < ToolState::kKinds; ++kind) {
      if (tool.has_kind(kind)) cupti.disable(static_cast<nvidia::ActivityKind>(kind));
    }
    subscription.dismiss_tool();
    if (tool.buffers_out > 0) without_lock([] { return cupti.flush(nvidia::kForcedFlush); });
    tool.forget_all();
    cupti.set_clock(tool.clock());
    cupti.set_flush_period(0);
    return 0;
  }
  subscription.leave();
  const Status status = without_lock([&] { return call.make(); });
  if (status != 0) return status;
  tool.forget_all();
  subscription.forget();
  may_take_up = false;
  // CUPTI may number its calls afresh.
  last_own_call = 0;
  return 0;
}

Status carry_out(const ToolCall& call) {
  if (call.switches_callbacks()) return subscription.switch_callbacks(call);
  if (call.effect == ToolEffect::subscribe) return subscription.subscribe(call);
  if (call.effect == ToolEffect::unsubscribe) return subscription.unsubscribe(call);
  if (call.effect == ToolEffect::set_buffer_callbacks) return set_tool_buffers(call);
  if (call.effect == ToolEffect::finalize) return finalize_for_tool(call);
  if (call.may_start_records()) tool.expects_records = true;
  const Status status = without_lock([&] { return call.make(); });
  if (status == 0) tool.note(call);
  return status;
}

}  // namespace

Status make_tool_call(ToolCall call) {
  if (call.effect == ToolEffect::read_clock) {
    // CUPTI would read whichever clock it was given last.
    if (started_in == 0 || call.words[0] == 0) return call.make();
    *call.pointer<uint64_t*>(0) = tool.clock()();
    return 0;
  }
  if (started_in != 0 && started_in != getpid()) return call.make();
  const Guard guard{handover_lock};
  if (!guard) return call.make();
  if (changes_nothing(call)) return 0;
  const KeepErrno kept;
  if (started_in != 0) step_aside(LAGLINE_CALLER());
  const Status status = carry_out(call);
  const Unrecorded unrecorded;
  listen_if_tool_is_idle();
  return status;
}

Status start_using_cupti() {
  // A tool's call that has started CUDA holds the lock on this very thread.
  const Guard guard{handover_lock};
  if (!guard) return nvidia::kCuptiMultipleSubscribers;
  may_take_up = true;
  // First, so that a profiler that is out of the probe's sight keeps its buffers.
  Status status = listen_if_tool_is_idle();
  if (status == 0 && cupti_holder == Holder::listening_probe && tool_has_its_records()) {
    status = take_up();
  }
  if (status != 0) {
    may_take_up = false;
    subscription.leave();
    return status;
  }
  started_in = getpid();
  subscription.keep();
  prepare_counters();
  if (cupti_holder != Holder::probe) {
    give_up_counters();
    note_handed_over(true);
  } else if (counters_wanted) {
    subscription.hear_of_ending_contexts();
  }
  return 0;
}

void try_to_flush() {
  if (!handover_lock.try_acquire()) return;
  if (cupti_holder == Holder::probe && may_take_up) flush_activity(false);
  handover_lock.release();
}

void stop_using_cupti() {
  const Guard guard{handover_lock};
  if (!guard) return;
  may_take_up = false;
  if (cupti_holder == Holder::probe) flush_activity(true);
}

void set_cupti_paused(bool paused) {
  const Guard guard{handover_lock};
  if (!guard) return;
  add_untimed_work(recorder::ticks(), 0);
  forget_open_calls();
  deaf_for_pause = paused && !counters_wanted;
  if (cupti_holder != Holder::tool && deaf_for_pause) subscription.stop_hearing();
  if (cupti_holder != Holder::tool && !deaf_for_pause && subscription.join() != 0) {
    add_caveat("CUDA calls after a pause are missing, since CUPTI refused the subscription");
  }
  forget_open_calls();
  set_untimed(kForPause, paused);
}

}  // namespace lagline::cuda
