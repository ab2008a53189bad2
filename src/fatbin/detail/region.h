// Bounds-checked reading. Every length and offset that comes from a file passes through here.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lagline::fatbin::detail {

static_assert(std::endian::native == std::endian::little, "fields are read in place");

/// Becomes an Error once the file's name is known.
struct Damage : std::runtime_error {
  Damage(uint64_t at, const std::string& cause) : std::runtime_error(cause), offset(at) {}
  uint64_t offset;
};

template <class T>
T load(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

/// Some bytes of a file, and where in it they are.
struct Region {
  std::string_view bytes;
  uint64_t offset = 0;

  uint64_t size() const { return bytes.size(); }
  bool holds(uint64_t at, uint64_t length) const { return at <= size() && length <= size() - at; }

  /// `what` is the subject of the message if the bytes are not all there.
  Region slice(uint64_t at, uint64_t length, const char* what) const {
    if (!holds(at, length)) throw_overrun(at, length, what);
    return {bytes.substr(at, length), offset + at};
  }

  Region from(uint64_t at, const char* what) const {
    return slice(at, at < size() ? size() - at : 0, what);
  }

  template <class T>
  T read(uint64_t at, const char* what) const {
    return load<T>(slice(at, sizeof(T), what).bytes.data());
  }

  /// Up to the next NUL, or to the end.
  std::string_view text(uint64_t at, const char* what) const {
    const std::string_view rest = from(at, what).bytes;
    return rest.substr(0, rest.find('\0'));
  }

  [[noreturn]] void throw_overrun(uint64_t at, uint64_t length, const char* what) const {
    const std::string cause = at > size()
                                  ? " starts " + std::to_string(at - size()) + " bytes past the end"
                                  : " needs " + std::to_string(length) + " bytes but " +
                                        std::to_string(size() - at) + " are left";
    throw Damage(offset + (at > size() ? size() : at), what + cause);
  }
};

}  // namespace lagline::fatbin::detail
