#include "recorder/unwind.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "format/hash.h"
#include "recorder/modules.h"

namespace lagline::recorder {
namespace {

constexpr uintptr_t kPageBytes = 4096;

/// Removes a pointer authentication code.
uintptr_t plain_address(uintptr_t pc) {
#if defined(__aarch64__)
  register uintptr_t link asm("x30") = pc;
  asm("hint #7" : "+r"(link));
  return link;
#else
  return pc;
#endif
}

/// Whether eight bytes can be read there. A system call.
bool is_readable(uintptr_t address) {
  // The kernel copies the mask before it finds `how` invalid, and so changes nothing.
  constexpr int kInvalidHow = -1;
  return address != 0 && syscall(SYS_rt_sigprocmask, kInvalidHow, address, nullptr, 8) != 0 &&
         errno == EINVAL;
}

}  // namespace

[[gnu::no_sanitize_address]] bool Unwinder::load(uintptr_t address, uintptr_t& value) {
  if (address % sizeof value != 0) return false;
  const uintptr_t page = address / kPageBytes;
  if (page < first_good_page_ || page > last_good_page_) {
    if (!is_readable(address)) return false;
    if (page == last_good_page_ + 1) last_good_page_ = page;
  }
  value = *reinterpret_cast<const uintptr_t*>(address);
  return true;
}

const Unwinder::KnownAddress& Unwinder::look_up(Recording& recording, uintptr_t pc) {
  KnownAddress& known = known_[(format::mix(0, pc) >> 32) % std::size(known_)];
  if (known.pc == pc) return known;
  known = {.pc = pc};
  // A return address lies just past its call, which may be the last instruction of a function.
  if (const LoadedModule module = find_module(pc - 1)) {
    known.rule = find_frame_rule(module.segment(PT_GNU_EH_FRAME), pc - 1);
    known.module = module_id(recording, module);
    known.offset = known.module != 0 ? pc - module.bias : 0;
  }
  return known;
}

bool Unwinder::step(const FrameRule& rule, Registers& registers) {
  using Cfa = FrameRule::Cfa;
  using Saved = FrameRule::Saved;
  if (rule.cfa == Cfa::unknown || rule.return_address != Saved::near_cfa) return false;
  if (rule.cfa != Cfa::from_sp && registers.fp == 0) return false;
  uintptr_t cfa = (rule.cfa == Cfa::from_sp ? registers.sp : registers.fp) + rule.cfa_offset;
  if (rule.cfa == Cfa::stored_near_fp && !load(cfa, cfa)) return false;

  const uintptr_t pc_slot = cfa + rule.return_offset;
  uintptr_t pc = 0;
  if (cfa <= registers.sp || pc_slot < registers.sp || !load(pc_slot, pc) || pc == 0) return false;
  uintptr_t fp = rule.fp == Saved::unchanged ? registers.fp : 0;
  if (rule.fp == Saved::near_cfa) load(cfa + rule.fp_offset, fp);
  if (rule.fp == Saved::near_fp) load(registers.fp + rule.fp_offset, fp);
  registers = {plain_address(pc), cfa, fp, reinterpret_cast<const uintptr_t*>(pc_slot)};
  return true;
}

[[gnu::noinline, gnu::no_sanitize_address]] Unwinder::Registers Unwinder::own_caller() {
  const auto sp = reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
  // While the thread stays on one stack, what lay above it there last time still does.
  const uintptr_t page = sp / kPageBytes;
  if (page + 1 < first_good_page_ || page > last_good_page_) {
    first_good_page_ = last_good_page_ = page;
  }
  first_good_page_ = std::min(first_good_page_, page);
  return {reinterpret_cast<uintptr_t>(__builtin_return_address(0)), sp,
          *static_cast<const uintptr_t*>(__builtin_frame_address(0)), nullptr};
}

[[gnu::noinline]] size_t Unwinder::list_callers(Recording& recording, std::span<Caller> frames) {
  Registers registers = own_caller();
  size_t count = 0;
  if (!step(look_up(recording, registers.pc).rule, registers)) return 0;
  while (count < frames.size() && step(look_up(recording, registers.pc).rule, registers)) {
    frames[count++] = {registers.pc, registers.sp};
  }
  return count;
}

Unwinder::Registers Unwinder::climb(Recording& recording, Registers registers, uintptr_t sp) {
  while (registers.sp < sp && step(look_up(recording, registers.pc).rule, registers)) {
  }
  return registers;
}

bool Unwinder::has_left(Recording& recording, Caller caller) {
  const Registers found = climb(recording, own_caller(), caller.sp);
  return found.sp > caller.sp || (found.sp == caller.sp && found.pc != plain_address(caller.pc));
}

Unwound Unwinder::unwind(Recording& recording, Caller caller) {
  // The way up through our own frames yields the caller's frame pointer.
  Registers registers = climb(recording, own_caller(), caller.sp);
  if (registers.sp != caller.sp) registers.fp = 0;
  registers.pc = plain_address(caller.pc);
  registers.sp = caller.sp;

  Unwound unwound;
  while (true) {
    const KnownAddress& known = look_up(recording, registers.pc);
    unwound.path.push_back({known.module, known.offset});
    if (unwound.path.full() || !step(known.rule, registers)) return unwound;
    unwound.slots.push_back(registers.pc_slot);
  }
}

format::Frame Unwinder::frame_of(Recording& recording, Caller caller) {
  const KnownAddress& known = look_up(recording, plain_address(caller.pc));
  return {known.module, known.offset};
}

void Unwinder::forget() {
  for (KnownAddress& known : known_) known.pc = 0;
}

}  // namespace lagline::recorder
