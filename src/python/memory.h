// All that this library knows of a process: a way to copy bytes out of it. The process runs on
// meanwhile and owes us nothing, so every byte that comes back may be stale or forged.
#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

namespace lagline::python {

using Address = uint64_t;

struct Extent {
  Address begin = 0;
  size_t bytes = 0;

  bool contains(Address address) const { return address - begin < bytes; }
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0
  auto operator<=>(const Extent&) const = default;
};

class Memory {
 public:
  virtual ~Memory() = default;

  /// Copies the extents to `out`, one behind the other. False unless all of them could be read.
  virtual bool gather(std::span<const Extent> extents, void* out) = 0;

  bool copy(Extent extent, void* out) { return gather({&extent, 1}, out); }

  template <class T>
  std::optional<T> value_at(Address address) {
    T value;
    return copy({address, sizeof value}, &value) ? std::optional(value) : std::nullopt;
  }
};

/// The start of one of the interpreter's structures, copied.
template <size_t kBytes>
struct Copy {
  uint8_t bytes[kBytes];

  /// 0 if the field lies beyond the copy.
  template <class T = Address>
  T field(size_t offset) const {
    T value{};
    if (offset <= kBytes - sizeof value) std::memcpy(&value, bytes + offset, sizeof value);
    return value;
  }
};

}  // namespace lagline::python
