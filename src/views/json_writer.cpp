#include "views/json_writer.h"

#include <fmt/format.h>

#include <cmath>

#include "views/words.h"

namespace lagline::views {

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  text_ += ": ";
  after_key_ = true;
  return *this;
}

void JsonWriter::null() { literal("null"); }

void JsonWriter::value(std::string_view text) {
  separate();
  text_ += '"';
  while (!text.empty()) {
    const Character character = first_character(text);
    const char32_t code = character.code;
    // '<' is escaped so that the text can stand in a page's script element.
    if (code < 0x20 || (code >= 0x7F && code < 0xA0) || code == '<' || code == kNotUtf8) {
      text_ += fmt::format("\\u{:04x}", static_cast<unsigned>(code));
    } else {
      if (code == '"' || code == '\\') text_ += '\\';
      text_ += text.substr(0, character.bytes);
    }
    text.remove_prefix(character.bytes);
  }
  text_ += '"';
}

JsonWriter& JsonWriter::text_or_null(std::string_view name, std::string_view text) {
  key(name);
  text.empty() ? null() : value(text);
  return *this;
}

/// The document's keys and the objects in its arrays each begin a line.
void JsonWriter::separate() {
  if (!after_key_) {
    if (!first_) text_ += ',';
    if (depth_ == 1) {
      text_ += "\n ";
    } else if (depth_ == 2 && after_object_) {
      text_ += "\n  ";
    } else if (!first_) {
      text_ += ' ';
    }
  }
  first_ = after_key_ = after_object_ = false;
}

void JsonWriter::literal(std::string_view text) {
  separate();
  text_ += text;
}

void JsonWriter::real(double number) {
  if (!std::isfinite(number)) return null();
  // Nine digits hide the noise of sums; counters and Unix times need all of theirs.
  literal(std::abs(number) < 1e6 ? fmt::format("{:.9g}", number) : fmt::format("{}", number));
}

void JsonWriter::open(char bracket) {
  separate();
  text_ += bracket;
  ++depth_;
  first_ = true;
}

void JsonWriter::close(char bracket) {
  constexpr size_t kFlushBytes = 1 << 16;
  if (--depth_ == 0) text_ += '\n';
  text_ += bracket;
  if (depth_ == 0) text_ += '\n';
  first_ = false;
  after_object_ = bracket == '}';
  if (text_.size() > kFlushBytes) flush();
}

void JsonWriter::flush() {
  if (out_ == nullptr) return;
  std::fwrite(text_.data(), 1, text_.size(), out_);
  text_.clear();
}

}  // namespace lagline::views
