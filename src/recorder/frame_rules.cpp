#include "recorder/frame_rules.h"

#include <algorithm>
#include <cstring>
#include <string_view>

namespace lagline::recorder {
namespace {

// DWARF's numbers for the registers.
#if defined(__aarch64__)
constexpr uint64_t kFramePointer = 29, kStackPointer = 31;
#else
constexpr uint64_t kFramePointer = 6, kStackPointer = 7;
#endif

/// Stops at the end of one CIE or FDE, and fails from then on.
class DwarfReader {
 public:
  DwarfReader(const uint8_t* begin, const uint8_t* end) : next_(begin), end_(end) {}

  /// The content of the length-prefixed entry at `entry`.
  static DwarfReader of_entry(const uint8_t* entry) {
    const auto length = DwarfReader(entry, entry + 4).fixed<uint32_t>();
    return {entry + 4, entry + 4 + (length == UINT32_MAX ? 0 : length)};
  }

  bool more() const { return !failed_ && next_ < end_; }
  bool failed() const { return failed_; }
  const uint8_t* position() const { return next_; }

  DwarfReader take(uint64_t size) {
    const uint8_t* begin = next_;
    failed_ = failed_ || size > static_cast<uint64_t>(end_ - next_);
    if (!failed_) next_ += size;
    return {begin, next_};
  }

  template <class T>
  T fixed() {
    T value = 0;
    const uint8_t* at = take(sizeof value).position();
    if (!failed_) std::memcpy(&value, at, sizeof value);
    return value;
  }
  uint8_t byte() { return fixed<uint8_t>(); }

  uint64_t uleb() { return leb(false); }
  int64_t sleb() { return static_cast<int64_t>(leb(true)); }

  /// A pointer in one of the DW_EH_PE encodings.
  uintptr_t pointer(uint8_t encoding) {
    constexpr uint8_t kRelativeToField = 0x10;
    const uintptr_t base =
        (encoding & 0x70) == kRelativeToField ? reinterpret_cast<uintptr_t>(next_) : 0;
    switch (encoding & 0x0F) {
      case 0x0:
      case 0x4:
      case 0xC:
        return base + fixed<uint64_t>();
      case 0x3:
        return base + fixed<uint32_t>();
      case 0xB:
        return base + fixed<int32_t>();
      default:
        failed_ = true;
        return 0;
    }
  }

 private:
  uint64_t leb(bool is_signed) {
    uint64_t value = 0;
    for (int shift = 0; shift < 63; shift += 7) {
      const uint8_t part = byte();
      value |= static_cast<uint64_t>(part & 0x7F) << shift;
      if (part < 0x80)
        return is_signed && (part & 0x40) != 0 ? value | ~0ULL << (shift + 7) : value;
    }
    return value;
  }

  const uint8_t* next_;
  const uint8_t* end_;
  bool failed_ = false;
};

struct Cie {
  uint64_t code_unit = 0;
  int64_t data_unit = 0;
  uint64_t return_register = 0;
  uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
};

/// Leaves `in` at the initial instructions. Fails for a signal frame, whose layout is the kernel's.
bool read_cie(DwarfReader& in, Cie& cie) {
  in.fixed<uint32_t>();
  const uint8_t version = in.byte();
  const auto* letters = reinterpret_cast<const char*>(in.position());
  size_t count = 0;
  while (in.byte() != 0) ++count;
  cie.code_unit = in.uleb();
  cie.data_unit = in.sleb();
  cie.return_register = version == 1 ? in.byte() : in.uleb();
  if (count == 0 || in.failed()) return !in.failed();

  cie.has_augmentation_data = true;
  DwarfReader data = in.take(in.uleb());
  for (const char letter : std::string_view(letters + 1, count - 1)) {
    if (letter == 'S') return false;
    if (letter == 'R') cie.pointer_encoding = data.byte();
    if (letter == 'L') data.byte();
    if (letter == 'P') data.pointer(data.byte());
  }
  return letters[0] == 'z' && !in.failed() && !data.failed();
}

/// Runs call frame instructions, following only the CFA, the frame pointer and the return address.
class RuleMachine {
 public:
  explicit RuleMachine(const Cie& cie) : cie_(cie) {}

  /// Runs up to the row that holds `target`. Returns false on an instruction that it cannot follow.
  bool run(DwarfReader in, uintptr_t location, uintptr_t target) {
    location_ = location;
    while (in.more() && location_ <= target) {
      if (!execute(in)) return false;
    }
    return !in.failed();
  }

  void keep_as_initial() { initial_ = rule_; }
  const FrameRule& rule() const { return rule_; }

 private:
  using Saved = FrameRule::Saved;
  static constexpr uint8_t kAtFramePointer = 0x70 + kFramePointer;  // DW_OP_breg
  static constexpr uint8_t kDereference = 0x06;

  void save(uint64_t reg, Saved how, int64_t offset = 0) {
    if (reg == kFramePointer) {
      rule_.fp = how;
      rule_.fp_offset = offset;
    } else if (reg == cie_.return_register) {
      rule_.return_address = how;
      rule_.return_offset = offset;
    }
  }

  void restore(uint64_t reg) {
    const bool is_fp = reg == kFramePointer;
    save(reg, is_fp ? initial_.fp : initial_.return_address,
         is_fp ? initial_.fp_offset : initial_.return_offset);
  }

  void set_cfa_register(uint64_t reg) {
    rule_.cfa = reg == kStackPointer   ? FrameRule::Cfa::from_sp
                : reg == kFramePointer ? FrameRule::Cfa::from_fp
                                       : FrameRule::Cfa::unknown;
  }

  /// Of expressions, only those that GCC writes for a realigned stack are understood.
  void set_cfa_expression(DwarfReader expression) {
    const bool near_fp = expression.byte() == kAtFramePointer;
    rule_.cfa_offset = expression.sleb();
    const bool stored = expression.byte() == kDereference && !expression.more();
    rule_.cfa = near_fp && stored ? FrameRule::Cfa::stored_near_fp : FrameRule::Cfa::unknown;
  }

  void save_by_expression(uint64_t reg, DwarfReader expression) {
    const bool near_fp = expression.byte() == kAtFramePointer;
    const int64_t offset = expression.sleb();
    save(reg, near_fp && !expression.more() ? Saved::near_fp : Saved::lost, offset);
  }

  /// The instructions whose first operand is a register.
  bool execute_on_register(uint8_t operation, uint64_t reg, DwarfReader& in) {
    // clang-format off
    switch (operation) {
      case 0x05: save(reg, Saved::near_cfa, in.uleb() * cie_.data_unit); break;   // offset_extended
      case 0x06: restore(reg); break;                                             // restore_extended
      case 0x07: save(reg, Saved::lost); break;                                   // undefined
      case 0x08: save(reg, Saved::unchanged); break;                              // same_value
      case 0x09:                                                                  // register
      case 0x14:                                                                  // val_offset
      case 0x15: in.uleb(); save(reg, Saved::lost); break;                        // val_offset_sf
      case 0x0C: set_cfa_register(reg); rule_.cfa_offset = in.uleb(); break;      // def_cfa
      case 0x0D: set_cfa_register(reg); break;                                    // def_cfa_register
      case 0x10: save_by_expression(reg, in.take(in.uleb())); break;              // expression
      case 0x11: save(reg, Saved::near_cfa, in.sleb() * cie_.data_unit); break;   // offset_extended_sf
      case 0x12: set_cfa_register(reg); rule_.cfa_offset = in.sleb() * cie_.data_unit; break;
      case 0x16: in.take(in.uleb()); save(reg, Saved::lost); break;               // val_expression
      default: return false;
    }
    // clang-format on
    return true;
  }

  bool execute(DwarfReader& in) {
    const uint8_t operation = in.byte();
    const uint8_t operand = operation & 0x3F;
    // clang-format off
    switch (operation >= 0x40 ? operation & 0xC0 : operation) {
      case 0x40: location_ += operand * cie_.code_unit; break;                       // advance_loc
      case 0x80: save(operand, Saved::near_cfa, in.uleb() * cie_.data_unit); break;  // offset
      case 0xC0: restore(operand); break;                                            // restore
      case 0x00:                                                                     // nop
      case 0x2D: break;                                                              // negate_ra_state
      case 0x01: location_ = in.pointer(cie_.pointer_encoding); break;               // set_loc
      case 0x02: location_ += in.byte() * cie_.code_unit; break;                     // advance_loc1
      case 0x03: location_ += in.fixed<uint16_t>() * cie_.code_unit; break;          // advance_loc2
      case 0x04: location_ += in.fixed<uint32_t>() * cie_.code_unit; break;          // advance_loc4
      case 0x0A: return remember();
      case 0x0B: return recall();
      case 0x0E: rule_.cfa_offset = in.uleb(); break;                                // def_cfa_offset
      case 0x0F: set_cfa_expression(in.take(in.uleb())); break;
      case 0x13: rule_.cfa_offset = in.sleb() * cie_.data_unit; break;               // def_cfa_offset_sf
      case 0x2E: in.uleb(); break;                                                   // GNU_args_size
      default: return execute_on_register(operation, in.uleb(), in);
    }
    // clang-format on
    return true;
  }

  bool remember() {
    if (depth_ == std::size(remembered_)) return false;
    remembered_[depth_++] = rule_;
    return true;
  }

  bool recall() {
    if (depth_ == 0) return false;
    rule_ = remembered_[--depth_];
    return true;
  }

  const Cie& cie_;
  uintptr_t location_ = 0;
  FrameRule rule_;
  FrameRule initial_;
  FrameRule remembered_[8];
  size_t depth_ = 0;
};

/// The last FDE that begins at or before `pc`, from the sorted table that linkers write.
const uint8_t* find_fde(const uint8_t* header, uintptr_t pc) {
  constexpr uint8_t kUsualEncodings[] = {1, 0x1B, 0x03, 0x3B};
  if (header == nullptr || std::memcmp(header, kUsualEncodings, 4) != 0) return nullptr;
  struct Entry {
    int32_t start;
    int32_t fde;
  };
  const auto count = DwarfReader(header + 8, header + 12).fixed<uint32_t>();
  const auto* table = reinterpret_cast<const Entry*>(header + 12);
  const auto wanted = static_cast<int64_t>(pc - reinterpret_cast<uintptr_t>(header));
  const Entry* next = std::upper_bound(table, table + count, wanted,
                                       [](int64_t at, const Entry& e) { return at < e.start; });
  return next == table ? nullptr : header + (next - 1)->fde;
}

}  // namespace

FrameRule find_frame_rule(const uint8_t* eh_frame_header, uintptr_t pc) {
  const uint8_t* entry = find_fde(eh_frame_header, pc);
  if (entry == nullptr) return {};
  DwarfReader fde = DwarfReader::of_entry(entry);
  const auto back_to_cie = fde.fixed<uint32_t>();
  if (back_to_cie == 0) return {};
  DwarfReader initial_instructions = DwarfReader::of_entry(entry + 4 - back_to_cie);
  Cie cie;
  if (!read_cie(initial_instructions, cie)) return {};

  const uintptr_t start = fde.pointer(cie.pointer_encoding);
  const uintptr_t size = fde.pointer(cie.pointer_encoding & 0x0F);
  if (cie.has_augmentation_data) fde.take(fde.uleb());
  if (fde.failed() || pc - start >= size) return {};

  RuleMachine machine(cie);
  if (!machine.run(initial_instructions, start, pc)) return {};
  machine.keep_as_initial();
  return machine.run(fde, start, pc) ? machine.rule() : FrameRule{};
}

}  // namespace lagline::recorder
