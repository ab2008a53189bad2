#include "observer/frame_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace lagline::observer {
namespace {

class OperandStack {
 public:
  bool is_sound() const { return is_sound_; }
  void push(std::optional<uint64_t> value, uint64_t addend = 0) {
    is_sound_ = is_sound_ && value && size_ < std::size(values_);
    if (is_sound_) values_[size_++] = value.value_or(0) + addend;
  }
  uint64_t pop() {
    is_sound_ = is_sound_ && size_ > 0;
    return is_sound_ ? values_[--size_] : 0;
  }

 private:
  uint64_t values_[8] = {};
  size_t size_ = 0;
  bool is_sound_ = true;
};

/// Those that compilers, linkers and hand-written code use in unwind tables.
std::optional<uint64_t> binary_operation(uint8_t atom, uint64_t left, uint64_t right) {
  switch (atom) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_and:
      return left & right;
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_ge:
      return static_cast<int64_t>(left) >= static_cast<int64_t>(right);
    default:
      return std::nullopt;
  }
}

Elf* begin_elf(auto begin) {
  static const bool is_ready = elf_version(EV_CURRENT) != EV_NONE;
  return is_ready ? begin() : nullptr;
}

}  // namespace

FrameRule::FrameRule(Dwarf_Frame* frame) {
  const auto keep = [this](std::span<const Dwarf_Op> operations, unsigned target) {
    Recipe recipe{.begin = static_cast<uint32_t>(operations_.size()),
                  .target = static_cast<uint8_t>(target)};
    for (const Dwarf_Op& each : operations) {
      recipe.gives_value = each.atom == DW_OP_stack_value || each.atom == DW_OP_regx;
      if (each.atom != DW_OP_stack_value)
        operations_.push_back({each.atom, each.number, each.number2});
    }
    recipe.end = operations_.size();
    return recipe;
  };
  return_register_ = dwarf_frame_info(frame, nullptr, nullptr, &is_signal_frame_);
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(frame, &operations, &count) == 0) cfa_ = keep({operations, count}, 0);
  for (unsigned number = 0; number < Registers::kCount; ++number) {
    Dwarf_Op room[3];
    if (number == Registers::kStackPointer ||
        dwarf_frame_register(frame, number, room, &operations, &count) != 0) {
      continue;
    }
    // libdw takes rbx for undefined where no rule names it, so any register without one stays.
    if (count > 0) saved_.push_back(keep({operations, count}, number));
    if (number == return_register_) is_outermost_ = count == 0 && operations != nullptr;
  }
}

bool FrameRule::hangs_on_frame_pointer() const {
  if (cfa_.end != cfa_.begin + 1) return false;
  const Operation& only = operations_[cfa_.begin];
  return only.atom == DW_OP_bregx && only.first == Registers::kFramePointer &&
         only.second == 2 * sizeof(uint64_t);
}

uint64_t FrameRule::saved_bytes() const { return saved_.size() * sizeof(uint64_t); }

std::optional<uint64_t> FrameRule::evaluate(const Recipe& recipe, const Registers& registers,
                                            uint64_t cfa, StackMemory& memory) const {
  OperandStack stack;
  for (uint32_t at = recipe.begin; at < recipe.end && stack.is_sound(); ++at) {
    const auto [atom, first, second] = operations_[at];
    if (atom == DW_OP_call_frame_cfa) {
      stack.push(cfa);
    } else if (atom == DW_OP_plus_uconst) {
      stack.push(stack.pop(), first);
    } else if (atom == DW_OP_bregx || atom == DW_OP_regx) {
      stack.push(registers.get(first), atom == DW_OP_bregx ? second : 0);
    } else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
      stack.push(registers.get(atom - DW_OP_breg0), first);
    } else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
      stack.push(atom - DW_OP_lit0);
    } else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
      stack.push(first);
    } else if (atom == DW_OP_deref) {
      stack.push(memory.word_at(stack.pop()));
    } else if (atom == DW_OP_drop) {
      stack.pop();
    } else {
      const uint64_t right = stack.pop();
      stack.push(binary_operation(atom, stack.pop(), right));
    }
  }
  const uint64_t result = stack.pop();
  return stack.is_sound() ? std::optional(result) : std::nullopt;
}

std::optional<Registers> FrameRule::caller_of(const Registers& callee, StackMemory& memory) const {
  const std::optional<uint64_t> cfa = evaluate(cfa_, callee, 0, memory);
  // A handler may have a stack of its own. Otherwise stacks grow down.
  if (!cfa || (*cfa < callee.sp() && !is_signal_frame_)) return std::nullopt;
  Registers caller = callee;
  caller.set(Registers::kProgramCounter, std::nullopt);
  for (const Recipe& recipe : saved_) {
    std::optional<uint64_t> value = evaluate(recipe, callee, *cfa, memory);
    if (value && !recipe.gives_value) {
      // The rule of a register that an epilogue has popped stays until the return.
      if (*value < callee.sp() && !is_signal_frame_) continue;
      value = memory.word_at(*value);
    }
    caller.set(recipe.target, value);
  }
  std::optional<uint64_t> pc = caller.get(return_register_);
#if defined(__aarch64__)
  // Above it may lie a pointer authentication code.
  if (pc) *pc &= (1ULL << 48) - 1;
#endif
  if (!pc || (*pc == callee.pc() && *cfa == callee.sp())) return std::nullopt;
  caller.set(Registers::kProgramCounter, pc);
  caller.set(Registers::kStackPointer, cfa);
  return caller;
}

FrameTable::FrameTable(int descriptor)
    : elf_(begin_elf([&] { return elf_begin(descriptor, ELF_C_READ, nullptr); })),
      cfi_(elf_ != nullptr ? dwarf_getcfi_elf(elf_) : nullptr) {
  elf_cntl(elf_, ELF_C_FDDONE);
}

FrameTable::FrameTable(std::vector<char> image)
    : image_(std::move(image)),
      elf_(begin_elf([&] { return elf_memory(image_.data(), image_.size()); })),
      cfi_(elf_ != nullptr ? dwarf_getcfi_elf(elf_) : nullptr) {}

FrameTable::~FrameTable() {
  if (cfi_ != nullptr) dwarf_cfi_end(cfi_);
  elf_end(elf_);
}

const FrameRule* FrameTable::rule_at(uint64_t address) {
  const std::lock_guard lock(mutex_);
  const auto known = rows_.upper_bound(address);
  if (known != rows_.end() && known->second.begin <= address) return &known->second.rule;
  Dwarf_Frame* found = nullptr;
  if (cfi_ == nullptr || dwarf_cfi_addrframe(cfi_, address, &found) != 0) return nullptr;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> frame(found, std::free);
  Dwarf_Addr end = 0;
  dwarf_frame_info(found, nullptr, &end, nullptr);
  // After DW_CFA_restore_state libdw gives the start of the remembered row, so a row is known to
  // hold only from the lowest address that was asked for.
  if (known != rows_.end() && known->first == end) {
    known->second.begin = address;
    return &known->second.rule;
  }
  end = std::max(end, address + 1);
  return &rows_.emplace(end, Row{address, FrameRule(found)})->second.rule;
}

std::shared_ptr<FrameTable> FrameTables::find(const std::string& key) {
  const std::lock_guard lock(mutex_);
  const auto known = tables_.find(key);
  return known != tables_.end() ? known->second : nullptr;
}

std::shared_ptr<FrameTable> FrameTables::add(const std::string& key,
                                             const std::shared_ptr<FrameTable>& table) {
  // A build starts the same few programs again and again.
  constexpr size_t kMostUnused = 32;
  const auto is_unused = [](const auto& entry) { return entry.second.use_count() == 1; };
  const std::lock_guard lock(mutex_);
  if (std::cmp_greater(std::ranges::count_if(tables_, is_unused), kMostUnused)) {
    std::erase_if(tables_, is_unused);
  }
  return tables_.try_emplace(key, table).first->second;
}

}  // namespace lagline::observer
