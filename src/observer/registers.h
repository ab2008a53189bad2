// A thread's integer registers, by DWARF's numbers.
#pragma once

#include <cstdint>
#include <optional>

namespace lagline::observer {

class Registers {
 public:
#if defined(__aarch64__)
  static constexpr unsigned kFramePointer = 29, kStackPointer = 31, kProgramCounter = 32;
#else
  static constexpr unsigned kFramePointer = 6, kStackPointer = 7, kProgramCounter = 16;
#endif
  static constexpr unsigned kCount = kProgramCounter + 1;

  std::optional<uint64_t> get(uint64_t number) const {
    if (number >= kCount || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }
  void set(unsigned number, std::optional<uint64_t> value) {
    values_[number] = value.value_or(0);
    known_ = (known_ & ~(1ULL << number)) | (value ? 1ULL << number : 0);
  }

  uintptr_t sp() const { return values_[kStackPointer]; }
  uintptr_t pc() const { return values_[kProgramCounter]; }

 private:
  uint64_t values_[kCount] = {};
  uint64_t known_ = 0;
};

}  // namespace lagline::observer
