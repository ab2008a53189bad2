#include "observer/unwinder.h"

#include <algorithm>

namespace lagline::observer {
namespace {

/// A walk this long takes about half a millisecond.
constexpr size_t kMostSteps = 12'000;
constexpr size_t kMostCallees = 32;
constexpr size_t kMostKnownAddresses = 1 << 14;

}  // namespace

Unwinder::KnownCode& Unwinder::look_up(uintptr_t address, bool is_doubtful) {
  if (code_version_ == code_.version()) {
    if (const auto known = known_.find(address); known != known_.end()) return known->second;
  }
  const CodePlace place = code_.place_of(address, !is_doubtful);
  if (std::exchange(code_version_, code_.version()) != code_.version() ||
      known_.size() >= kMostKnownAddresses) {
    known_.clear();
  }
  if (place.frame.module == 0) return nowhere_ = {};
  return known_[address] = {place};
}

CallLink Unwinder::link_to(uintptr_t return_address, Extent callee, int32_t pid) {
  KnownCode& caller = look_up(return_address - 1, true);
  if (caller.place.frame.module == 0) return CallLink::refuted;
  // A handler returns to code that never called it.
  if (caller.place.rule != nullptr && caller.place.rule->is_signal_frame())
    return CallLink::possible;
  for (const auto& [function, link] : caller.callees) {
    if (function == callee.begin) return link;
  }
  const CallLink link = check_call(code_, pid, return_address, callee);
  if (caller.callees.size() < kMostCallees) caller.callees.emplace_back(callee.begin, link);
  return link;
}

void Unwinder::learn_link(KnownCode& caller, Extent callee) {
  for (auto& [function, link] : caller.callees) {
    if (function != callee.begin) continue;
    link = CallLink::proven;
    return;
  }
  if (caller.callees.size() < kMostCallees) {
    caller.callees.emplace_back(callee.begin, CallLink::proven);
  }
}

/// Of a sleeping thread the kernel tells only the stack pointer and the program counter. The return
/// address then lies where the function's first instructions put it or, if it has taken more room
/// since, at the first word above that which provably follows a call of it.
bool Unwinder::find_frame_pointer(const CodePlace& place, Registers& registers,
                                  StackMemory& memory) {
  constexpr uint64_t kMostSearchedBytes = 64 << 10;
  constexpr uint64_t kWord = sizeof(uint64_t);
  const uintptr_t first =
      registers.sp() + bytes_of_locals(code_, place.function) + place.rule->saved_bytes() - kWord;
  for (uint64_t distance = 0; distance < kMostSearchedBytes; distance += kWord) {
    const std::optional<uint64_t> word = memory.word_at(first + distance);
    if (!word) return false;
    if (code_.holds(*word) && link_to(*word, place.function, memory.pid()) >=
                                  (distance == 0 ? CallLink::possible : CallLink::proven)) {
      registers.set(Registers::kFramePointer, first + distance - kWord);
      return true;
    }
  }
  return false;
}

/// Returns whether it reached the thread's first function.
bool Unwinder::walk(Registers registers, StackMemory& memory, Age age, Stack& stack) {
  // Once set: how many frames do not rest on a search, or on memory that may have changed.
  std::optional<size_t> certain;
  for (Extent callee; stack.frames.size() < kMostSteps;) {
    const bool was_interrupted = callee.end == 0;
    if (certain && !was_interrupted &&
        link_to(registers.pc(), callee, memory.pid()) <
            (age == Age::old ? CallLink::proven : CallLink::possible)) {
      break;
    }
    // A return address lies past its call, which may be the last instruction of a function.
    const CodePlace place =
        look_up(registers.pc() - (was_interrupted ? 0 : 1), certain.has_value()).place;
    if (!stack.frames.empty() && place.frame.module == 0) break;
    stack.frames.push_back({registers.pc(), registers.sp(), place.frame, place.function_offset});
    callees_.push_back(callee);
    if (place.rule == nullptr) break;
    if (place.rule->is_outermost()) return true;
    if (!registers.get(Registers::kFramePointer) && place.rule->hangs_on_frame_pointer()) {
      if (!find_frame_pointer(place, registers, memory)) break;
      certain = certain.value_or(stack.frames.size());
    }
    const std::optional<Registers> caller = place.rule->caller_of(registers, memory);
    if (!caller) break;
    if (age != Age::same && memory.went_past_copy())
      certain = certain.value_or(stack.frames.size());
    registers = *caller;
    callee = place.rule->is_signal_frame() ? Extent{} : place.function;
  }
  stack.frames.resize(certain.value_or(stack.frames.size()));
  return false;
}

void Unwinder::unwind(const Registers& registers, StackMemory& memory, Age age, Stack& stack) {
  stack.frames.clear();
  callees_.clear();
  stack.is_cut = !walk(registers, memory, age, stack);
  for (size_t i = 1; i < stack.frames.size(); ++i) {
    const uintptr_t pc = stack.frames[i].pc;
    if (callees_[i].end == 0 || pc == stack.frames[i - 1].pc) continue;
    if (!stack.is_cut) {
      learn_link(look_up(pc - 1, true), callees_[i]);
    } else if (link_to(pc, callees_[i], memory.pid()) == CallLink::refuted) {
      // What ended the walk may have led it astray before.
      stack.frames.resize(i);
    }
  }
  using Flag = format::HitDetail;
  if (stack.doing > format::Doing::kernel) return;
  const uintptr_t pc = registers.pc();
  std::optional<uint8_t>& flags = look_up(pc, true).flags;
  if (!flags) {
    flags = (is_at_pause(code_, pc) ? Flag::kPausing : 0) |
            (follows_system_call(code_, pc) ? Flag::kAtSystemCall : 0) |
            (follows_atomic_update(code_, pc) ? Flag::kAfterAtomic : 0);
  }
  if (stack.doing == format::Doing::running) {
    stack.flags |= *flags;
  } else {
    stack.flags |= (*flags & Flag::kAtSystemCall) != 0 ? Flag::kAtSystemCall : Flag::kFaulting;
  }
}

}  // namespace lagline::observer
