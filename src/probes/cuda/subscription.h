// CUPTI's one subscription to callbacks, which the probe and the program's tool share. The caller
// holds the handover's lock.
//
// CUPTI bears few changes while calls are under way. It crashes if a subscription is ended and
// another begun while a thread is in a callback. And if a callback is switched off while a thread
// is in that call, it reports the thread's later beginnings of calls as ends. So the subscription
// and the probe's callbacks outlast the tool, and a dispatcher picks the listener.
#pragma once

#include "probes/cuda/tool_state.h"

namespace lagline::cuda {

class Subscription {
 public:
  constexpr Subscription(ToolState& tool, nvidia::Cupti::Callback dispatcher)
      : tool_(tool), dispatcher_(dispatcher) {}

  /// The probe has started: from now on the subscription outlasts the tool.
  void keep() { kept_ = true; }
  /// Subscribes if need be, and switches the probe's callbacks on.
  Status join();
  /// Switches them off. The tool must be idle.
  void stop_hearing();
  /// Ends the subscription, unless the tool shares it.
  void leave();
  /// Ends the tool's share in it.
  void dismiss_tool();
  /// CUPTI has ended it.
  void forget();
  void hear_of_ending_contexts();

  // The tool's calls.
  Status subscribe(ToolCall call);
  Status unsubscribe(const ToolCall& call);
  Status switch_callbacks(const ToolCall& call);

 private:
  bool is_tools(uintptr_t handle) const;
  bool is_probes(nvidia::CallbackDomain domain, uint32_t id) const;
  Status switch_on(const ToolCall& call);
  Status switch_off(const ToolCall& call);

  ToolState& tool_;
  nvidia::Cupti::Callback dispatcher_;
  /// Null if there is none.
  nvidia::Cupti::Subscriber handle_ = nullptr;
  bool kept_ = false;
  bool joined_ = false;
};

}  // namespace lagline::cuda
