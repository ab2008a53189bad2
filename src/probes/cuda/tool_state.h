// What the program's own CUPTI tool, such as torch.profiler, has asked of CUPTI.
#pragma once

#include "probes/cuda/probe.h"

namespace lagline::cuda {

enum class ToolEffect : uint8_t {
  subscribe,
  unsubscribe,
  switch_callback,
  switch_domain,
  switch_all_domains,
  set_buffer_callbacks,
  set_clock,
  read_clock,
  set_flush_period,
  /// A setting that must not change while anything is traced.
  configure,
  enable_kind,
  disable_kind,
  /// The records of one function of the driver or of the runtime.
  switch_driver_record,
  switch_runtime_record,
  flush,
  /// Counters, samples, or tracing in one context.
  begin_session,
  end_session,
  finalize,
};

/// Each function in tool_calls.def takes at most four integers or pointers.
using ToolFunction = Status (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

struct ToolCall {
  ToolEffect effect;
  ToolFunction function;
  uintptr_t words[4];

  Status make() const { return function(words[0], words[1], words[2], words[3]); }
  /// The upper half of a register that passes 32 bits is undefined.
  uint32_t number(size_t index) const { return static_cast<uint32_t>(words[index]); }
  template <class Pointer>
  Pointer pointer(size_t index) const {
    return reinterpret_cast<Pointer>(words[index]);
  }
  bool may_start_records() const {
    return effect == ToolEffect::enable_kind || effect == ToolEffect::switch_driver_record ||
           effect == ToolEffect::switch_runtime_record || effect == ToolEffect::begin_session;
  }
  bool switches_callbacks() const {
    return effect >= ToolEffect::switch_callback && effect <= ToolEffect::switch_all_domains;
  }
};

/// It is changed under the handover's lock. CUPTI's callbacks read the atomic parts at any time.
class ToolState {
 public:
  using Clock = uint64_t (*)();

  /// Null while it has no subscription.
  std::atomic<nvidia::Cupti::Callback> callback = {};
  std::atomic<void*> callback_data = {};
  std::atomic<nvidia::Cupti::BufferRequested> request_buffer = {};
  std::atomic<nvidia::Cupti::BufferCompleted> complete_buffer = {};
  /// How many of its buffers CUPTI holds.
  std::atomic<int32_t> buffers_out = {};
  /// It has switched something on since the probe last had CUPTI.
  std::atomic<bool> expects_records = {};
  uint32_t flush_period_ms = {};
  /// It has chosen settings, which are then left as they are.
  bool has_settings = {};

  /// Takes in a call that succeeded. Callbacks and their switches come before the call instead,
  /// since they may be used at once.
  void note(const ToolCall& call);
  void switch_callbacks(const ToolCall& call, bool on);
  /// As CUPTI forgets when it is finalized.
  void forget_all();

  /// Its own, or else the one that CUPTI has by default.
  Clock clock() const;
  bool wants(nvidia::CallbackDomain domain, uint32_t id) const;
  bool wants_any(uint32_t domain) const;
  bool has_sessions() const { return sessions_ > 0; }
  bool has_kind(uint32_t kind) const { return (kinds_[kind / 64] >> kind % 64 & 1) != 0; }
  /// It traces nothing and hears of no call. It may be subscribed still, as PyTorch stays for good.
  bool is_idle() const;
  /// When it last switched a kind off, if it has not flushed since; else 0.
  int64_t unflushed_since_ns() const { return unflushed_since_ns_; }

  static constexpr uint32_t kKinds = 256;

 private:
  static constexpr uint32_t kDomains = nvidia::kCallbackDomains;
  static constexpr uint32_t kIds = nvidia::kCallbackIds;

  void switch_kind(uint32_t kind, bool on);
  void switch_domain(uint32_t domain, bool on);

  std::atomic<Clock> clock_ = {};
  std::atomic<uint64_t> callbacks_[kDomains][kIds / 64] = {};
  uint64_t kinds_[kKinds / 64] = {};
  uint32_t sessions_ = {};
  int64_t unflushed_since_ns_ = {};
};

}  // namespace lagline::cuda
