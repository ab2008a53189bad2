// Turns records into bytes. The injected code uses it, so it allocates nothing.
#pragma once

#include <bit>
#include <cstring>
#include <type_traits>

#include "format/records.h"

namespace lagline::format {

/// Longer text is cut to this length.
inline constexpr size_t kMaxTextBytes = 4000;
inline constexpr size_t kMaxRecordBytes = 16383;

constexpr uint64_t zigzag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}
constexpr int64_t unzigzag(uint64_t value) {
  return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
}

/// Seven bits to a byte, the lowest first. `ByteReader::varint` reads them.
constexpr void write_varint(uint64_t value, auto&& put_byte) {
  for (; value > 0x7F; value >>= 7) put_byte(static_cast<uint8_t>(value | 0x80));
  put_byte(static_cast<uint8_t>(value));
}

/// Appends records to a buffer that it does not own.
class Encoder {
 public:
  Encoder(uint8_t* buffer, size_t capacity) : buffer_(buffer), capacity_(capacity) {}

  /// Returns false, and adds nothing, if the record does not fit.
  template <class Record>
  bool add(Record record) {
    const size_t start = size_;
    const size_t body = start + 2;
    size_ = body;
    put(record);
    if (size_ >= capacity_ || size_ - body > kMaxRecordBytes) {
      size_ = start;
      return false;
    }
    // A reader takes what is absent as zero.
    while (size_ > body && buffer_[size_ - 1] == 0 && size_ > text_end_) --size_;
    const size_t length = size_ - body;
    buffer_[start] = static_cast<uint8_t>(Record::kType);
    buffer_[start + 1] = length & 0x7F;
    if (length > 0x7F) {
      std::memmove(buffer_ + body + 1, buffer_ + body, length);
      buffer_[start + 1] |= 0x80;
      buffer_[body] = length >> 7;
      ++size_;
    }
    return true;
  }

  const uint8_t* data() const { return buffer_; }
  size_t size() const { return size_; }
  void clear() { size_ = text_end_ = 0; }

 private:
  void put_byte(uint8_t byte) {
    if (size_ < capacity_) buffer_[size_] = byte;
    ++size_;
  }

  void put_varint(uint64_t value) {
    write_varint(value, [this](uint8_t byte) { put_byte(byte); });
  }

  void put(Instant time) { put(time.value); }
  void put(Duration time) { put(time.value); }
  void put(double value) { put_varint(__builtin_bswap64(std::bit_cast<uint64_t>(value))); }

  void put(std::string_view text) {
    const size_t length = text.size() < kMaxTextBytes ? text.size() : kMaxTextBytes;
    put_varint(length);
    for (size_t i = 0; i < length; ++i) put_byte(text[i]);
    if (length > 0) text_end_ = size_;
  }

  template <class T, size_t kCapacity>
  void put(List<T, kCapacity>& list) {
    put_varint(list.count);
    for (uint32_t i = 0; i < list.count; ++i) put(list.items[i]);
  }

  template <class T>
  void put(T& value) {
    if constexpr (std::is_class_v<T>) {
      value.fields([this](auto&&... field) { (this->put(field), ...); });
    } else if constexpr (std::is_signed_v<T>) {
      put_varint(zigzag(value));
    } else {
      put_varint(static_cast<uint64_t>(value));
    }
  }

  uint8_t* buffer_;
  size_t capacity_;
  size_t size_ = 0;
  /// Text may end in zero bytes, which must stay.
  size_t text_end_ = 0;
};

}  // namespace lagline::format
