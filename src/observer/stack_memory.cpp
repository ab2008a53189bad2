#include "observer/stack_memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <cstring>

namespace lagline::observer {
namespace {

std::optional<uint64_t> word_within(std::span<const uint8_t> bytes, uint64_t offset) {
  uint64_t word = 0;
  if (bytes.size() < sizeof word || offset > bytes.size() - sizeof word) return std::nullopt;
  std::memcpy(&word, bytes.data() + offset, sizeof word);
  return word;
}

}  // namespace

// Unlike /proc/PID/mem, this never touches a device's memory, wherever a torn stack points.
size_t read_memory(int32_t pid, uintptr_t address, std::span<uint8_t> out) {
  const iovec here{out.data(), out.size()};
  const iovec there{reinterpret_cast<void*>(address), out.size()};
  return pid > 0 ? std::max<ssize_t>(process_vm_readv(pid, &here, 1, &there, 1, 0), 0) : 0;
}

std::optional<uint64_t> StackMemory::word_at(uintptr_t address) {
  constexpr size_t kWindowBytes = 8 << 10;
  constexpr int kMostReads = 128;
  if (const auto word = word_within(copy_, address - sp_)) return word;
  went_past_copy_ = true;
  if (const auto word = word_within(window_, address - window_address_)) return word;
  if (++reads_ > kMostReads) return std::nullopt;
  // A frame's saved registers lie just below its return address, and come in any order.
  constexpr uintptr_t kPageBytes = 4096;
  window_address_ = address - std::min<uintptr_t>(address % kPageBytes, 256);
  window_.resize(kWindowBytes);
  window_.resize(read_memory(pid_, window_address_, window_));
  return word_within(window_, address - window_address_);
}

}  // namespace lagline::observer
