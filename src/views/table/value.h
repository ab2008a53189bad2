// One value of a table, and the units that say how people read it.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <variant>

#include "views/base/text_writer.h"

namespace lagline::views {

/// Nothing, a flag, a number, text or a list of those. It refers to text and lists; it keeps none.
struct Value {
  struct List {
    const void* items;
    size_t size;
    Value (*item)(const void* items, size_t index);

    Value operator[](size_t index) const { return item(items, index); }
  };

  Value() = default;
  Value(std::string_view text) : held(text) {}
  Value(const std::string& text) : held(std::string_view(text)) {}
  Value(const char* text) : held(std::string_view(text)) {}
  Value(bool flag) : held(flag) {}
  Value(std::signed_integral auto number) : held(int64_t{number}) {}
  Value(std::unsigned_integral auto number) : held(uint64_t{number}) {}
  /// What is not finite was not measured.
  Value(double number) {
    if (std::isfinite(number)) held = number;
  }
  template <class T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}
  template <std::ranges::contiguous_range Items>
  Value(const Items& items) requires(!std::convertible_to<Items, std::string_view>)
      : held(List{items.data(), items.size(), [](const void* first, size_t index) {
                    return Value(static_cast<const typename Items::value_type*>(first)[index]);
                  }}) {}

  template <class T>
  const T* as() const {
    return std::get_if<T>(&held);
  }
  bool is_null() const { return as<std::monostate>() != nullptr; }
  /// NaN unless it is a number.
  double number() const;

  std::variant<std::monostate, bool, int64_t, uint64_t, double, std::string_view, List> held;
};

inline Value known_if(bool known, Value value) { return known ? value : Value(); }
inline Value unless_empty(std::string_view text) { return known_if(!text.empty(), text); }

struct Unit {
  /// For docs/json.md.
  std::string_view name;
  Column::Kind kind;
  std::string (*number_text)(double);
};

/// Text that may be cut to fit, and text that may not.
extern const Unit kName, kWord;
/// A number that names something, and so has no thousands separator; a sorted list of such.
extern const Unit kId, kRanks;
extern const Unit kFlag, kCount, kNumber, kRatio, kSeconds, kBytes, kBytesPerSecond;
/// These show 0 as a dash, for what most rows do not have.
extern const Unit kAnySeconds, kAnyBytes;
/// A difference, with its sign.
extern const Unit kChange;
/// From 0 to 1, shown in whole percent or in tenths of one.
extern const Unit kShare, kFineShare;

/// As people see it.
std::string value_text(const Value& value, const Unit& unit);

}  // namespace lagline::views
