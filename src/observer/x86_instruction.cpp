#include "observer/x86_instruction.h"

#include <string_view>

namespace lagline::observer {
namespace {

/// What follows each opcode. A capital letter has a ModRM byte first.
/// p: it is a prefix; . and M: nothing; b and B: a byte; w: two; e: three; d: four; a: eight;
/// z and Z: two or four, by the operand's size; v: that, or eight; T: an operand only for `test`.
constexpr std::string_view kAfterOpcode =
    "MMMMbz..MMMMbz..MMMMbz..MMMMbz..MMMMbzp.MMMMbzp.MMMMbzp.MMMMbzp."
    "pppppppppppppppp...................MppppzZbB....bbbbbbbbbbbbbbbb"
    "BZ.BMMMMMMMMMMMM................aaaa....bz......bbbbbbbbvvvvvvvv"
    "BBw...BZe.w..b..MMMM....MMMMMMMMbbbbbbbbdd.b....p.pp..TT......MM";
constexpr std::string_view kAfterEscapedOpcode =
    "MMMM.........M.BMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMM................"
    "MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMBBBBMMM.MMMMMMMM"
    "ddddddddddddddddMMMMMMMMMMMMMMMM...MBMMM...MBMMMMMMMMMMMMMBMMMMM"
    "MMBMBBBM........MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMM";
static_assert(kAfterOpcode.size() == 256 && kAfterEscapedOpcode.size() == 256);

class Decoder {
 public:
  explicit Decoder(std::span<const uint8_t> code) : code_(code) {}

  size_t position() const { return at_; }

  /// Moves past one instruction, and returns whether it is atomic.
  bool step() {
    constexpr uint8_t kLock = 0xF0, kShortOperand = 0x66, kWide = 0x48, kExchange = 0x86;
    bool is_locked = false, is_wide = false;
    size_t operand = 4;
    uint8_t opcode = take();
    for (; kAfterOpcode[opcode] == 'p'; opcode = take()) {
      is_locked = is_locked || opcode == kLock;
      is_wide = (opcode & 0xF8) == kWide;
      if (is_wide || opcode == kShortOperand) operand = is_wide ? 4 : 2;
    }
    const char form = take_form(opcode);
    const bool has_modrm = form >= 'A' && form <= 'Z';
    const uint8_t modrm = has_modrm ? take_address() : 0;
    const bool tests = form == 'T' && (modrm & 0x30) == 0;
    at_ += form == 'v' && is_wide ? 8
           : tests                ? ((opcode & 1) != 0 ? operand : 1)
                                  : bytes_of_constant(form, operand);
    return is_locked || ((opcode & 0xFE) == kExchange && modrm >> 6 != 3);
  }

 private:
  uint8_t take() { return at_++ < code_.size() ? code_[at_ - 1] : 0; }

  /// Takes the rest of an opcode that has an escape byte, or a prefix of AVX's.
  char take_form(uint8_t first) {
    constexpr uint8_t kEscape = 0x0F, kShortVex = 0xC5, kVex = 0xC4, kEvex = 0x62;
    unsigned map = 1;
    if (first == kEscape) {
      const uint8_t second = take();
      if (second != 0x38 && second != 0x3A) return kAfterEscapedOpcode[second];
      map = second == 0x38 ? 2 : 3;
    } else if (first == kVex || first == kEvex) {
      map = take() & 7;
      at_ += first == kVex ? 1 : 2;
    } else if (first == kShortVex) {
      ++at_;
    } else {
      return kAfterOpcode[first];
    }
    const uint8_t opcode = take();
    return map == 1 ? kAfterEscapedOpcode[opcode] : map == 3 ? 'B' : 'M';
  }

  uint8_t take_address() {
    const uint8_t modrm = take();
    const unsigned mode = modrm >> 6;
    if (mode == 3) return modrm;
    const unsigned base = ((modrm & 7) == 4 ? take() : modrm) & 7;
    at_ += mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
    return modrm;
  }

  static size_t bytes_of_constant(char form, size_t operand) {
    constexpr std::string_view kByLength = ".bwed...a";
    if (form == 'z' || form == 'Z' || form == 'v') return operand;
    const size_t length = kByLength.find(form == 'B' ? 'b' : form);
    return length == kByLength.npos ? 0 : length;
  }

  std::span<const uint8_t> code_;
  size_t at_ = 0;
};

}  // namespace

bool ends_with_atomic_update(std::span<const uint8_t> code) {
  Decoder decoder(code);
  bool is_atomic = false;
  while (decoder.position() < code.size()) is_atomic = decoder.step();
  return is_atomic && decoder.position() == code.size();
}

}  // namespace lagline::observer
