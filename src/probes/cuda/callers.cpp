#include "probes/cuda/callers.h"

#include <link.h>

#include <utility>

namespace lagline::cuda {

/// The stack slots, counted from the callback's caller, that hold the return addresses up to the
/// program's. All but the last hold the same address at every call.
struct CallerShape {
  static constexpr size_t kMaxSlots = 10;

  const CallerShape* next;
  uintptr_t callback_pc;
  uint32_t fixed_count;
  uint32_t slot_offsets[kMaxSlots];
  uintptr_t slot_values[kMaxSlots];
  uint32_t sp_offset;
};

namespace {

using recorder::Caller;

constexpr uint32_t kMaxShapes = 1024;
constexpr uint32_t kAttemptsPerFunction = 24;

struct AddressRange {
  uintptr_t begin;
  uintptr_t end;

  bool holds(uintptr_t address) const { return address >= begin && address < end; }
};

AddressRange cupti_code;
AddressRange driver_code;
CallerShape* shape_pool;
std::atomic<uint32_t> shapes_used;

AddressRange segment_around(uintptr_t address) {
  AddressRange range{address, address};
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* result) {
        auto& found = *static_cast<AddressRange*>(result);
        for (const auto& header : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          const uintptr_t begin = module->dlpi_addr + header.p_vaddr;
          const AddressRange segment{begin, begin + header.p_memsz};
          if (header.p_type != PT_LOAD || !segment.holds(found.begin)) continue;
          found = segment;
          return 1;
        }
        return 0;
      },
      &range);
  return range;
}

[[gnu::no_sanitize_address]] uintptr_t stack_word(uintptr_t address) {
  return *reinterpret_cast<const uintptr_t*>(address);
}

/// Where a frame's return address lies, between its callee's stack pointer and its own; or 0.
uintptr_t find_return_slot(Caller frame, uintptr_t lowest) {
  for (uintptr_t slot = frame.sp - sizeof slot; slot >= lowest; slot -= sizeof slot) {
    if (stack_word(slot) == frame.pc) return slot;
  }
  return 0;
}

[[gnu::noinline]] bool learn_shape(CallerShape& shape, Caller callback, bool in_runtime) {
  Caller frames[CallerShape::kMaxSlots + 8];
  const std::span stack(frames, recorder::unwind(frames));
  auto frame = std::find_if(stack.begin(), stack.end(),
                            [&](const Caller& next) { return next.sp == callback.sp; });
  if (frame == stack.end()) return false;
  shape.callback_pc = callback.pc;
  for (uint32_t i = 0; i < CallerShape::kMaxSlots && ++frame != stack.end(); ++i) {
    const uintptr_t slot = find_return_slot(*frame, frame[-1].sp);
    if (slot == 0) return false;
    shape.slot_offsets[i] = slot - callback.sp;
    shape.slot_values[i] = frame->pc;
    if (cupti_code.holds(frame->pc) || driver_code.holds(frame->pc)) continue;
    if (std::exchange(in_runtime, false)) continue;
    shape.fixed_count = i;
    shape.sp_offset = frame->sp - callback.sp;
    return true;
  }
  return false;
}

/// Slots are compared in order, so that each is read only if the frame below it is there.
bool shape_fits(const CallerShape& shape, Caller callback) {
  if (shape.callback_pc != callback.pc) return false;
  for (uint32_t i = 0; i < shape.fixed_count; ++i) {
    if (stack_word(callback.sp + shape.slot_offsets[i]) != shape.slot_values[i]) return false;
  }
  return true;
}

Caller caller_by_shape(const CallerShape& shape, Caller callback) {
  return {stack_word(callback.sp + shape.slot_offsets[shape.fixed_count]),
          callback.sp + shape.sp_offset};
}

}  // namespace

bool prepare_callers() {
  cupti_code = segment_around(reinterpret_cast<uintptr_t>(cupti.subscribe));
  driver_code = segment_around(reinterpret_cast<uintptr_t>(driver.init));
  shape_pool = reserve_array<CallerShape>(kMaxShapes);
  return shape_pool != nullptr;
}

Caller find_program_caller(CallerShapes& shapes, Caller callback, bool in_runtime) {
  const CallerShape* first = shapes.first.load(std::memory_order_acquire);
  for (const CallerShape* shape = first; shape != nullptr; shape = shape->next) {
    if (shape_fits(*shape, callback)) return caller_by_shape(*shape, callback);
  }
  if (shapes.attempts >= kAttemptsPerFunction) return callback;
  ++shapes.attempts;
  CallerShape learnt{.next = first};
  if (!learn_shape(learnt, callback, in_runtime)) return callback;
  const uint32_t index = shapes_used++;
  if (index < kMaxShapes) {
    shape_pool[index] = learnt;
    shapes.first.compare_exchange_strong(first, &shape_pool[index]);
  }
  return caller_by_shape(learnt, callback);
}

}  // namespace lagline::cuda
