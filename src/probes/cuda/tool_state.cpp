#include "probes/cuda/tool_state.h"

namespace lagline::cuda {

void ToolState::switch_kind(uint32_t kind, bool on) {
  if (kind >= kKinds || has_kind(kind) == on) return;
  kinds_[kind / 64] ^= uint64_t{1} << kind % 64;
  if (!on) unflushed_since_ns_ = recorder::monotonic_ns();
}

void ToolState::switch_domain(uint32_t domain, bool on) {
  if (domain >= kDomains) return;
  for (std::atomic<uint64_t>& bits : callbacks_[domain]) bits = on ? ~uint64_t{0} : 0;
}

void ToolState::switch_callbacks(const ToolCall& call, bool on) {
  const uint32_t domain = call.number(2);
  const uint32_t id = call.number(3);
  if (call.effect == ToolEffect::switch_domain) {
    switch_domain(domain, on);
  } else if (call.effect != ToolEffect::switch_callback) {
    for (uint32_t each = 0; each < kDomains; ++each) switch_domain(each, on);
  } else if (domain < kDomains && id < kIds) {
    std::atomic<uint64_t>& bits = callbacks_[domain][id / 64];
    const uint64_t bit = uint64_t{1} << id % 64;
    bits = on ? bits | bit : bits & ~bit;
  }
}

void ToolState::note(const ToolCall& call) {
  switch (call.effect) {
    case ToolEffect::set_clock:
      clock_ = call.pointer<Clock>(0);
      return;
    case ToolEffect::set_flush_period:
      flush_period_ms = call.number(0);
      return;
    case ToolEffect::configure:
      has_settings = true;
      return;
    case ToolEffect::enable_kind:
    case ToolEffect::disable_kind:
      return switch_kind(call.number(0), call.effect == ToolEffect::enable_kind);
    case ToolEffect::switch_driver_record:
    case ToolEffect::switch_runtime_record:
      // The switch is a byte. Others of the kind may stay on when one goes off.
      if (static_cast<uint8_t>(call.words[1]) == 0) return;
      return switch_kind(call.effect == ToolEffect::switch_driver_record ? nvidia::kDriverActivity
                                                                         : nvidia::kRuntimeActivity,
                         true);
    case ToolEffect::flush:
      unflushed_since_ns_ = 0;
      return;
    case ToolEffect::begin_session:
      ++sessions_;
      return;
    case ToolEffect::end_session:
      sessions_ -= sessions_ > 0 ? 1 : 0;
      return;
    default:
      return;
  }
}

void ToolState::forget_all() {
  callback = nullptr;
  request_buffer = nullptr;
  complete_buffer = nullptr;
  clock_ = nullptr;
  buffers_out = 0;
  flush_period_ms = sessions_ = 0;
  unflushed_since_ns_ = 0;
  expects_records = has_settings = false;
  std::ranges::fill(kinds_, 0);
  for (uint32_t domain = 0; domain < kDomains; ++domain) switch_domain(domain, false);
}

ToolState::Clock ToolState::clock() const {
  if (const Clock own = clock_) return own;
  return [] { return static_cast<uint64_t>(recorder::clock_ns(CLOCK_REALTIME)); };
}

bool ToolState::wants(nvidia::CallbackDomain domain, uint32_t id) const {
  // The probe asks for nothing beyond these, so whatever else comes is the tool's.
  if (domain >= kDomains || id >= kIds) return true;
  return (callbacks_[domain][id / 64].load(std::memory_order_relaxed) >> id % 64 & 1) != 0;
}

bool ToolState::wants_any(uint32_t domain) const {
  return std::ranges::any_of(callbacks_[domain], [](uint64_t bits) { return bits != 0; });
}

bool ToolState::is_idle() const {
  return sessions_ == 0 && std::ranges::all_of(kinds_, [](uint64_t bits) { return bits == 0; }) &&
         !wants_any(nvidia::kDriverApi) && !wants_any(nvidia::kRuntimeApi);
}

}  // namespace lagline::cuda
