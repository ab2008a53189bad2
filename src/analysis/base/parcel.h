// Carries values between threads and between copies of this very program, as bytes. Nothing is
// stored in this form. A struct needs no list of its members, so a new one cannot be forgotten.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string_view>
#include <tuple>
#include <vector>

#include "analysis/base/members.h"

namespace lagline::analysis {

using Packed = std::vector<uint8_t>;

/// `parcel(a, b)` packs or unpacks, whichever the parcel was made for. It takes numbers, text,
/// standard containers, structs of those, and classes with a member `void carry(Parcel&)`. An
/// address means nothing on the other side: no pointer, span or string_view may lie within.
class Parcel {
 public:
  /// For packing.
  Parcel() = default;
  /// For unpacking into fresh values.
  explicit Parcel(std::span<const uint8_t> bytes) : unpacking_(true), unread_(bytes) {}

  void operator()(auto&... values) { (carry(values), ...); }
  Packed take() { return std::move(packed_); }

 private:
  template <class T>
  static constexpr bool kIsView = requires(T value) {
    value.data();
    requires std::is_trivially_copyable_v<T> && !std::is_aggregate_v<T>;
  };

  void carry_bytes(void* data, size_t size) {
    if (size == 0) return;
    if (!unpacking_) {
      const auto* bytes = static_cast<const uint8_t*>(data);
      packed_.insert(packed_.end(), bytes, bytes + size);
      return;
    }
    if (size > unread_.size()) throw std::runtime_error("a parcel ends too soon");
    std::memcpy(data, unread_.data(), size);
    unread_ = unread_.subspan(size);
  }

  size_t carry_size(size_t size) {
    carry(size);
    return size;
  }

  template <class T>
  void carry(T& value) {
    static_assert(!kIsView<T>, "a view cannot travel: keep a copy of what it shows");
    if constexpr (requires { value.carry(*this); }) {
      value.carry(*this);
    } else if constexpr (std::is_pointer_v<T>) {
      if (value != nullptr) throw std::logic_error("a pointer cannot travel");
    } else if constexpr (std::is_trivially_copyable_v<T>) {
      carry_bytes(&value, sizeof value);
    } else if constexpr (requires { value.native(); }) {
      typename T::string_type path = value.native();
      carry(path);
      if (unpacking_) value = path;
    } else if constexpr (requires { typename T::key_type; }) {
      carry_keyed(value);
    } else if constexpr (requires { value.resize(0); }) {
      carry_sequence(value);
    } else if constexpr (requires { value.has_value(); }) {
      if (carry_size(value.has_value()) == 0) return;
      carry(unpacking_ ? value.emplace() : *value);
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      std::apply(*this, value);
    } else {
      static_assert(std::is_aggregate_v<T>, "give this class a member `void carry(Parcel&)`");
      visit_members(value, *this);
    }
  }

  /// The object must be there on both sides.
  template <class T>
  void carry(std::unique_ptr<T>& owner) {
    carry(*owner);
  }

  template <class T>
  void carry_sequence(T& items) {
    using Item = typename T::value_type;
    items.resize(carry_size(items.size()));
    if constexpr (std::is_trivially_copyable_v<Item> && requires { items.data(); }) {
      static_assert(!kIsView<Item> && !std::is_pointer_v<Item>, "an address cannot travel");
      carry_bytes(items.data(), items.size() * sizeof(Item));
    } else {
      for (Item& item : items) carry(item);
    }
  }

  template <class T>
  void carry_keyed(T& items) {
    auto next = items.begin();
    for (size_t left = carry_size(items.size()); left > 0; --left) {
      if constexpr (requires { typename T::mapped_type; }) {
        typename T::key_type key = unpacking_ ? typename T::key_type() : next->first;
        typename T::mapped_type fresh{};
        (*this)(key, unpacking_ ? fresh : (next++)->second);
        if (unpacking_) items.emplace_hint(items.end(), std::move(key), std::move(fresh));
      } else {
        typename T::key_type key = unpacking_ ? typename T::key_type() : *next++;
        carry(key);
        if (unpacking_) items.insert(items.end(), std::move(key));
      }
    }
  }

  bool unpacking_ = false;
  Packed packed_;
  std::span<const uint8_t> unread_;
};

Packed pack(auto&... values) {
  Parcel parcel;
  parcel(values...);
  return parcel.take();
}

void unpack(std::span<const uint8_t> bytes, auto&... values) { Parcel{bytes}(values...); }

}  // namespace lagline::analysis
