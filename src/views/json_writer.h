// Writes JSON as it goes, so that a report of thousands of ranks is never held as a tree.
#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace lagline::views {

/// Bytes that are not UTF-8 become U+FFFD, and a number that is not finite becomes null.
class JsonWriter {
 public:
  /// With a null `out`, the text is kept for take().
  explicit JsonWriter(std::FILE* out) : out_(out) {}
  JsonWriter(const JsonWriter&) = delete;
  JsonWriter& operator=(const JsonWriter&) = delete;
  ~JsonWriter() { flush(); }

  std::string take() { return std::move(text_); }

  JsonWriter& key(std::string_view name);
  void null();
  void value(std::string_view text);
  void value(const char* text) { value(std::string_view(text)); }

  template <class T>
  requires std::is_arithmetic_v<T>
  void value(T number) {
    if constexpr (std::is_same_v<T, bool>) {
      literal(number ? "true" : "false");
    } else if constexpr (std::is_floating_point_v<T>) {
      real(number);
    } else {
      literal(std::to_string(number));
    }
  }

  template <class T>
  void value(const std::optional<T>& maybe) {
    maybe ? value(*maybe) : null();
  }

  template <class T>
  void value(const std::vector<T>& items) {
    array([&] {
      for (const T& item : items) value(item);
    });
  }

  template <class T>
  JsonWriter& field(std::string_view name, const T& content) {
    key(name).value(content);
    return *this;
  }

  /// Null if the text is empty.
  JsonWriter& text_or_null(std::string_view name, std::string_view text);

  void object(auto&& write_fields) {
    open('{');
    write_fields();
    close('}');
  }

  void array(auto&& write_items) {
    open('[');
    write_items();
    close(']');
  }

  /// An array with an object for each item.
  void rows(std::string_view name, const auto& items, auto&& write_fields) {
    key(name).array([&] {
      for (const auto& item : items) object([&] { write_fields(item); });
    });
  }

 private:
  void separate();
  void literal(std::string_view text);
  void real(double number);
  void open(char bracket);
  void close(char bracket);
  void flush();

  std::FILE* out_;
  std::string text_;
  int depth_ = 0;
  bool first_ = true;
  bool after_key_ = false;
  bool after_object_ = false;
};

}  // namespace lagline::views
