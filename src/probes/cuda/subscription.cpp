#include "probes/cuda/subscription.h"

#include "probes/cuda/api_table.h"

namespace lagline::cuda {
namespace {

using nvidia::CallbackDomain;

/// Visits the domains that a call of cuptiEnableDomain or cuptiEnableAllDomains covers.
void for_each_domain(const ToolCall& call, auto&& visit) {
  for (uint32_t domain = 1; domain < nvidia::kCallbackDomains; ++domain) {
    if (call.effect == ToolEffect::switch_all_domains || call.number(2) == domain) {
      visit(static_cast<CallbackDomain>(domain));
    }
  }
}

void for_each_function(CallbackDomain domain, auto&& visit) {
  for (uint32_t id = 1; id < nvidia::kCallbackIds; ++id) {
    if (is_api_function(domain, id)) visit(id);
  }
}

}  // namespace

Status Subscription::join() {
  if (handle_ == nullptr) {
    if (const Status status = cupti.subscribe(&handle_, dispatcher_, nullptr)) {
      handle_ = nullptr;
      return status;
    }
  }
  if (!std::exchange(joined_, true)) enable_api_callbacks(handle_, true);
  return 0;
}

void Subscription::stop_hearing() {
  if (std::exchange(joined_, false)) enable_api_callbacks(handle_, false);
}

void Subscription::leave() {
  if (tool_.callback != nullptr || handle_ == nullptr) return;
  cupti.unsubscribe(handle_);
  forget();
}

void Subscription::dismiss_tool() {
  const ToolCall all_off{.effect = ToolEffect::switch_all_domains};
  if (handle_ != nullptr) switch_off(all_off);
  tool_.switch_callbacks(all_off, false);
  tool_.callback = nullptr;
}

void Subscription::forget() {
  handle_ = nullptr;
  kept_ = joined_ = false;
}

void Subscription::hear_of_ending_contexts() {
  cupti.enable_callback(1, handle_, nvidia::kResources, nvidia::kContextDestroyStarting);
}

bool Subscription::is_tools(uintptr_t handle) const {
  return tool_.callback != nullptr && handle == reinterpret_cast<uintptr_t>(handle_);
}

bool Subscription::is_probes(CallbackDomain domain, uint32_t id) const {
  return joined_ && is_api(domain) && find_api_function(domain, id) != nullptr;
}

Status Subscription::subscribe(ToolCall call) {
  auto* handle = call.pointer<nvidia::Cupti::Subscriber*>(0);
  const auto callback = call.pointer<nvidia::Cupti::Callback>(1);
  // CUPTI has its own answer to each of these.
  if (tool_.callback != nullptr || handle == nullptr || callback == nullptr) return call.make();
  if (handle_ == nullptr) {
    call.words[1] = reinterpret_cast<uintptr_t>(dispatcher_);
    if (const Status status = call.make()) return status;
    handle_ = *handle;
  }
  *handle = handle_;
  tool_.callback_data = call.pointer<void*>(2);
  tool_.callback = callback;
  return 0;
}

Status Subscription::unsubscribe(const ToolCall& call) {
  if (!is_tools(call.words[0])) return call.make();
  if (!kept_) {
    if (const Status status = call.make()) return status;
    forget();
  }
  dismiss_tool();
  return 0;
}

Status Subscription::switch_on(const ToolCall& call) {
  const Status status = call.make();
  if (status != 0 || call.effect == ToolEffect::switch_callback) return status;
  // CUPTI takes a domain that switch_off() has emptied for still on, and has done nothing.
  for_each_domain(call, [&](CallbackDomain domain) {
    for_each_function(domain, [&](uint32_t id) { cupti.enable_callback(1, handle_, domain, id); });
  });
  return 0;
}

Status Subscription::switch_off(const ToolCall& call) {
  if (call.effect == ToolEffect::switch_callback) {
    const auto domain = static_cast<CallbackDomain>(call.number(2));
    return is_probes(domain, call.number(3)) ? 0 : call.make();
  }
  for_each_domain(call, [&](CallbackDomain domain) {
    if (!tool_.wants_any(domain)) return;
    if (!is_api(domain)) cupti.enable_domain(0, handle_, domain);
    for_each_function(domain, [&](uint32_t id) {
      if (!is_probes(domain, id)) cupti.enable_callback(0, handle_, domain, id);
    });
  });
  return 0;
}

Status Subscription::switch_callbacks(const ToolCall& call) {
  if (!is_tools(call.words[1])) return call.make();
  const bool on = call.number(0) != 0;
  if (on) tool_.switch_callbacks(call, true);
  const Status status = !kept_ ? call.make() : on ? switch_on(call) : switch_off(call);
  if (on != (status == 0)) tool_.switch_callbacks(call, false);
  return status;
}

}  // namespace lagline::cuda
