// Turns bytes back into records, with their times in nanoseconds.
#pragma once

#include <algorithm>
#include <bit>
#include <optional>
#include <span>
#include <type_traits>

#include "format/encoder.h"
#include "format/records.h"
#include "format/timebase.h"

namespace lagline::format {

using Bytes = std::span<const uint8_t>;

/// Never reads past its bytes: beyond them, every value is zero.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(Bytes bytes) : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  size_t left() const { return end_ - next_; }
  uint8_t byte() { return next_ < end_ ? *next_++ : 0; }

  /// The next two bytes, the first in the low bits; 0 unless both are there.
  uint16_t peek_pair() const { return left() >= 2 ? next_[0] | next_[1] << 8 : 0; }
  /// At most `left()`.
  void skip(size_t count) { next_ += count; }

  uint64_t varint() {
    uint64_t value = byte();
    if (value < 0x80) return value;
    value &= 0x7F;
    for (int shift = 7; shift < 64; shift += 7) {
      const uint8_t part = byte();
      value |= static_cast<uint64_t>(part & 0x7F) << shift;
      if (part < 0x80) break;
    }
    return value;
  }

  Bytes take(uint64_t wanted) {
    const Bytes bytes(next_, std::min<uint64_t>(wanted, left()));
    next_ += bytes.size();
    return bytes;
  }

 private:
  const uint8_t* next_ = nullptr;
  const uint8_t* end_ = nullptr;
};

/// A record of any type, valid while it is being visited. So is the text of what it decodes to.
class RawRecord {
 public:
  RawRecord(RecordType type, Bytes body, const Timebase& timebase)
      : type_(type), body_(body), timebase_(timebase) {}

  RecordType type() const { return type_; }
  Bytes body() const { return body_; }

  /// The record, if it is of this type.
  template <class Record>
  std::optional<Record> as() const {
    if (type_ != Record::kType) return std::nullopt;
    std::optional<Record> record(std::in_place);
    read_into(*record);
    return record;
  }

  /// For a fresh record of this type. All is inlined, so that the reader stays in registers.
  template <class Record>
  [[gnu::flatten]] void read_into(Record& record) const {
    ByteReader in(body_);
    get(in, record);
  }

 private:
  void get(ByteReader& in, Instant time) const {
    time.value = timebase_.instant_ns(unzigzag(in.varint()));
  }
  void get(ByteReader& in, Duration time) const {
    time.value = timebase_.duration_ns(unzigzag(in.varint()));
  }
  static void get(ByteReader& in, double& value) {
    value = std::bit_cast<double>(__builtin_bswap64(in.varint()));
  }
  static void get(ByteReader& in, std::string_view& text) {
    const Bytes bytes = in.take(in.varint());
    text = {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  template <class T, size_t kCapacity>
  void get(ByteReader& in, List<T, kCapacity>& list) const {
    list.count = std::min<uint64_t>(in.varint(), kCapacity);
    for (uint32_t i = 0; i < list.count; ++i) get(in, list.items[i]);
  }

  template <class T>
  void get(ByteReader& in, T& value) const {
    if constexpr (std::is_class_v<T>) {
      value.fields([this, &in](auto&&... field) { (this->get(in, field), ...); });
    } else if constexpr (std::is_signed_v<T>) {
      value = static_cast<T>(unzigzag(in.varint()));
    } else {
      value = static_cast<T>(in.varint());
    }
  }

  RecordType type_;
  Bytes body_;
  const Timebase& timebase_;
};

}  // namespace lagline::format
