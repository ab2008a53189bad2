// Pieces of a process's memory as a row of bytes, for the fuzzer and for tests that damage them.
//
// It holds the address of the interpreter's image, and then pieces: an address, a two-byte length
// and that many bytes.
#pragma once

#include <algorithm>
#include <vector>

#include "python/interpreter.h"

namespace lagline::testing {

class MemoryImage : public python::Memory {
 public:
  explicit MemoryImage(std::span<const uint8_t> bytes) {
    take(bytes, header_);
    python::Address address = 0;
    uint16_t length = 0;
    while (take(bytes, address) && take(bytes, length) && length <= bytes.size()) {
      pieces_.emplace(address, bytes.first(length));
      bytes = bytes.subspan(length);
    }
  }

  python::Address header() const { return header_; }

  bool gather(std::span<const python::Extent> extents, void* out) override {
    auto* next = static_cast<uint8_t*>(out);
    for (const python::Extent& extent : extents) {
      auto piece = pieces_.upper_bound(extent.begin);
      if (piece == pieces_.begin()) return false;
      const auto& [begin, bytes] = *--piece;
      const size_t skipped = extent.begin - begin;
      if (skipped > bytes.size() || extent.bytes > bytes.size() - skipped) return false;
      next = std::copy_n(bytes.begin() + skipped, extent.bytes, next);
    }
    return true;
  }

 private:
  static bool take(std::span<const uint8_t>& bytes, auto& value) {
    if (bytes.size() < sizeof value) return false;
    std::memcpy(&value, bytes.data(), sizeof value);
    bytes = bytes.subspan(sizeof value);
    return true;
  }

  python::Address header_ = 0;
  std::map<python::Address, std::span<const uint8_t>> pieces_;
};

/// Reads every thread twice, the second time from the cache. Returns how many frames it got.
inline size_t read_all_threads(std::span<const uint8_t> bytes) {
  MemoryImage memory(bytes);
  const python::Image image{memory.header()};
  const python::Search search = python::find_runtime(memory, {&image, 1});
  if (!search.runtime) return 0;
  python::Interpreter interpreter(memory, *search.runtime);
  size_t frames = 0;
  for (const int32_t tid : interpreter.threads()) {
    interpreter.read(tid);
    frames += interpreter.read(tid).value_or(python::Stack{}).frames.size();
  }
  return frames;
}

}  // namespace lagline::testing
