// A thread's stack as the unwinder sees it: the top that the kernel copied with a sample, and
// beyond that the process's memory as it is now.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace lagline::observer {

/// Returns how many bytes it got: fewer where the memory ends, and none where it may not look.
size_t read_memory(int32_t pid, uintptr_t address, std::span<uint8_t> out);

class StackMemory {
 public:
  /// `copy` is what lay at `sp`. With a pid of 0 there is nothing else.
  StackMemory(int32_t pid, uintptr_t sp, std::span<const uint8_t> copy)
      : pid_(pid), sp_(sp), copy_(copy) {}

  int32_t pid() const { return pid_; }
  uintptr_t sp() const { return sp_; }
  std::span<const uint8_t> copy() const { return copy_; }

  std::optional<uint64_t> word_at(uintptr_t address);
  /// Whether any word was asked for that the copy lacks.
  bool went_past_copy() const { return went_past_copy_; }

 private:
  int32_t pid_;
  uintptr_t sp_;
  std::span<const uint8_t> copy_;
  bool went_past_copy_ = false;
  uintptr_t window_address_ = 0;
  std::vector<uint8_t> window_;
  int reads_ = 0;
};

}  // namespace lagline::observer
