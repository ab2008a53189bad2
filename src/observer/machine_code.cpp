#include "observer/machine_code.h"

#include <algorithm>
#include <cstring>

#include "observer/x86_instruction.h"

namespace lagline::observer {

#if defined(__aarch64__)

CallLink check_call(CodeMap& code, int32_t /*pid*/, uintptr_t return_address, Extent callee) {
  uint32_t word = 0;
  const uintptr_t call = return_address - sizeof word;
  if (!code.read(call, &word, sizeof word)) return CallLink::refuted;
  const bool is_blr = (word & 0xFEFFF000) == 0xD63F0000;
  if (word >> 26 != 0x25) return is_blr ? CallLink::possible : CallLink::refuted;
  const uintptr_t target = call + (static_cast<int32_t>(word << 6) >> 4);
  if (callee.holds(target)) return CallLink::proven;
  // A stub of the PLT begins with `adrp x16`, perhaps after a landing pad.
  uint32_t first[2] = {};
  code.read(target, first, sizeof first);
  const auto begins_stub = [](uint32_t each) { return (each & 0x9F00001F) == 0x90000010; };
  return std::ranges::any_of(first, begins_stub) ? CallLink::possible : CallLink::refuted;
}

bool is_at_pause(CodeMap& code, uintptr_t pc) {
  constexpr uint32_t kYield = 0xD503203F, kWaitForEvent = 0xD503205F;
  uint32_t words[2] = {};
  return code.read(pc - sizeof words[0], words, sizeof words) &&
         std::ranges::any_of(words, [](uint32_t w) { return w == kYield || w == kWaitForEvent; });
}

bool follows_system_call(CodeMap& code, uintptr_t pc) {
  constexpr uint32_t kSupervisorCall = 0xD4000001;
  uint32_t word = 0;
  return code.read(pc - sizeof word, &word, sizeof word) && word == kSupervisorCall;
}

bool follows_atomic_update(CodeMap& /*code*/, uintptr_t /*pc*/) { return false; }

uint64_t bytes_of_locals(CodeMap& /*code*/, Extent /*function*/) { return 0; }

#else

namespace {

constexpr uint8_t kCall = 0xE8, kJump = 0xE9, kThroughPointer = 0xFF;
/// The second byte of a call and of a jump through a slot near the code.
constexpr uint8_t kCallBySlot = 0x15, kJumpBySlot = 0x25;

int32_t int32_at(const uint8_t* bytes) {
  int32_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

/// 0 if it cannot be read.
uintptr_t content_of_slot(int32_t pid, uintptr_t slot) {
  uintptr_t target = 0;
  read_memory(pid, slot, {reinterpret_cast<uint8_t*>(&target), sizeof target});
  return target;
}

/// Where a stub of the PLT leads, or the address itself if there is none.
uintptr_t past_stub(CodeMap& code, int32_t pid, uintptr_t address) {
  constexpr uint8_t kLandingPad[] = {0xF3, 0x0F, 0x1E, 0xFA};
  constexpr uint8_t kBoundsPrefix = 0xF2;
  uint8_t bytes[11];
  if (!code.read(address, bytes, sizeof bytes)) return address;
  size_t at = std::memcmp(bytes, kLandingPad, sizeof kLandingPad) == 0 ? sizeof kLandingPad : 0;
  if (bytes[at] == kBoundsPrefix) ++at;
  if (bytes[at] != kThroughPointer || bytes[at + 1] != kJumpBySlot) return address;
  return content_of_slot(pid, address + at + 6 + int32_at(bytes + at + 2));
}

/// A tail call leaves no frame, nor does a jump to the part of a function that is set aside as
/// cold. Four bytes that happen to lead into the very callee are too rare to matter.
bool jumps_to(CodeMap& code, int32_t pid, uintptr_t function, Extent callee) {
  constexpr size_t kMostBytes = 64 << 10;
  const Extent extent = code.place_of(function, false).function;
  std::vector<uint8_t> bytes(std::min<size_t>(extent.end - extent.begin, kMostBytes));
  if (extent.begin != function || !code.read(function, bytes.data(), bytes.size())) return false;
  int stubs_left = 16;
  for (size_t at = 1; at + 4 <= bytes.size(); ++at) {
    const bool is_jump = bytes[at - 1] == kJump;
    const bool is_branch = at >= 2 && bytes[at - 2] == 0x0F && (bytes[at - 1] & 0xF0) == 0x80;
    if (!is_jump && !is_branch) continue;
    const uintptr_t target = function + at + 4 + int32_at(&bytes[at]);
    if (callee.holds(target)) return true;
    if (is_jump && !extent.holds(target) && stubs_left-- > 0 &&
        callee.holds(past_stub(code, pid, target))) {
      return true;
    }
  }
  return false;
}

/// The length of the call through a pointer that these bytes begin, or 0.
size_t length_of_pointer_call(const uint8_t* bytes) {
  const int mode = bytes[1] >> 6;
  const int base = bytes[1] & 7;
  if (bytes[0] != kThroughPointer || (bytes[1] >> 3 & 7) != 2) return 0;
  if (mode == 3) return 2;
  const bool has_index = base == 4;
  const bool is_absolute = mode == 0 && (has_index ? bytes[2] & 7 : base) == 5;
  return 2 + (has_index ? 1 : 0) + (mode == 2 || is_absolute ? 4 : mode);
}

}  // namespace

CallLink check_call(CodeMap& code, int32_t pid, uintptr_t return_address, Extent callee) {
  constexpr size_t kLongestCall = 7;
  uint8_t bytes[kLongestCall + 1] = {};
  if (!code.read(return_address - kLongestCall, bytes, kLongestCall)) return CallLink::refuted;
  const uint8_t* end = bytes + kLongestCall;
  const uintptr_t operand = return_address + int32_at(end - 4);
  const bool is_direct = end[-5] == kCall && code.holds(operand);
  const bool is_by_slot = end[-6] == kThroughPointer && end[-5] == kCallBySlot;
  if (is_direct || is_by_slot) {
    if (is_direct && callee.holds(operand)) return CallLink::proven;
    const uintptr_t target =
        is_direct ? past_stub(code, pid, operand) : content_of_slot(pid, operand);
    if (target == 0) return CallLink::possible;
    if (callee.holds(target) || jumps_to(code, pid, target, callee)) return CallLink::proven;
    if (is_direct) return CallLink::refuted;
  }
  for (size_t length = 2; length <= kLongestCall; ++length) {
    if (length_of_pointer_call(end - length) == length) return CallLink::possible;
  }
  return CallLink::refuted;
}

bool is_at_pause(CodeMap& code, uintptr_t pc) {
  // The interrupt comes when the slow instruction has ended, or else just before it.
  uint8_t bytes[4] = {};
  const auto is_pause = [&](size_t at) { return bytes[at] == 0xF3 && bytes[at + 1] == 0x90; };
  return code.read(pc - 2, bytes, sizeof bytes) && (is_pause(0) || is_pause(2));
}

bool follows_system_call(CodeMap& code, uintptr_t pc) {
  uint8_t bytes[2] = {};
  return code.read(pc - sizeof bytes, bytes, sizeof bytes) && bytes[0] == 0x0F && bytes[1] == 0x05;
}

bool follows_atomic_update(CodeMap& code, uintptr_t pc) {
  uint8_t bytes[128] = {};
  return code.read(pc - sizeof bytes, bytes, sizeof bytes) && ends_with_atomic_update(bytes);
}

uint64_t bytes_of_locals(CodeMap& code, Extent function) {
  uint8_t bytes[64] = {};
  const size_t size = std::min<size_t>(function.end - function.begin, sizeof bytes - 4);
  if (!code.read(function.begin, bytes, size)) return 0;
  for (size_t at = 0; at + 3 < size; ++at) {
    // sub rsp, with one byte or four.
    if (bytes[at] != 0x48 || bytes[at + 2] != 0xEC) continue;
    if (bytes[at + 1] == 0x83) return bytes[at + 3];
    if (bytes[at + 1] == 0x81) return static_cast<uint32_t>(int32_at(bytes + at + 3));
  }
  return 0;
}

#endif

}  // namespace lagline::observer
