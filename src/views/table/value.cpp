#include "views/table/value.h"

#include <fmt/format.h>

#include "views/base/words.h"

namespace lagline::views {
namespace {

std::string id_text(double id) { return fmt::format("{:.0f}", id); }

std::string number_text(double number) {
  return number == std::floor(number) ? count_text(number) : fmt::format("{:.6g}", number);
}

std::string list_text(const Value::List& list, const Unit& unit) {
  constexpr size_t kMostRanges = 3;
  constexpr size_t kMostItems = 16;
  if (&unit == &kRanks) {
    std::vector<int> ranks(list.size);
    for (size_t i = 0; i < list.size; ++i) ranks[i] = static_cast<int>(list[i].number());
    return ranges_text(ranks, kMostRanges);
  }
  std::string text;
  for (size_t i = 0; i < list.size; ++i) {
    if (i == kMostItems) return text + ", ...";
    if (i > 0) text += ", ";
    text += value_text(list[i], unit);
  }
  return text;
}

}  // namespace

const Unit kName{"text", Column::name, id_text};
const Unit kWord{"text", Column::word, id_text};
const Unit kId{"id", Column::number, id_text};
const Unit kRanks{"id", Column::name, id_text};
const Unit kFlag{"true or false", Column::word, id_text};
const Unit kCount{"count", Column::number, count_text};
const Unit kNumber{"number", Column::number, number_text};
const Unit kRatio{"ratio", Column::number, [](double x) { return fmt::format("{:.2f}", x); }};
const Unit kSeconds{"s", Column::number, seconds_text};
const Unit kAnySeconds{"s", Column::number, [](double x) { return x > 0 ? seconds_text(x) : "-"; }};
const Unit kChange{"s", Column::number, change_text};
const Unit kBytes{"bytes", Column::number, bytes_text};
const Unit kAnyBytes{"bytes", Column::number, [](double x) { return x > 0 ? bytes_text(x) : "-"; }};
const Unit kBytesPerSecond{"bytes/s", Column::number,
                           [](double x) { return bytes_text(x) + "/s"; }};
const Unit kShare{"0 to 1", Column::number, percent_text};
const Unit kFineShare{"0 to 1", Column::number,
                      [](double x) { return fmt::format("{:.1f}%", 100 * x); }};

double Value::number() const {
  if (const auto* whole = as<int64_t>()) return static_cast<double>(*whole);
  if (const auto* natural = as<uint64_t>()) return static_cast<double>(*natural);
  return as<double>() != nullptr ? *as<double>() : NAN;
}

std::string value_text(const Value& value, const Unit& unit) {
  if (value.is_null()) return unit.kind == Column::name ? "" : "-";
  if (const auto* text = value.as<std::string_view>()) return std::string(*text);
  if (const auto* flag = value.as<bool>()) return *flag ? "yes" : "no";
  if (const auto* list = value.as<Value::List>()) return list_text(*list, unit);
  return unit.number_text(value.number());
}

}  // namespace lagline::views
