#include "views/table/json.h"

#include <fmt/format.h>

#include <utility>

#include "views/base/words.h"

namespace lagline::views {
namespace {

class JsonWriter : public Fields {
 public:
  /// With a null `out`, all is kept in `text`.
  JsonWriter(std::FILE* out, JsonStyle style) : out_(out), style_(style) {}

  void put_document(const Description& describe) {
    put_object(describe);
    text.insert(text.size() - 1, "\n");
    text += '\n';
    flush();
  }

  void put_table(const Table& table) {
    const size_t own_index = index;
    const bool on_lines = ++list_depth_ <= style_.line_depth;
    text += '[';
    for (size_t i = 0; i < table.size(); ++i) {
      separate(i == 0, on_lines ? 2 * list_depth_ : 0);
      put_object([&](Fields& row) { table.describe(i, row); });
      if (text.size() > kFlushBytes) flush();
    }
    text += ']';
    --list_depth_;
    index = own_index;
  }

  void put_value(const Value& value) {
    std::visit([this](const auto& held) { put(held); }, value.held);
  }

  std::string text;

 private:
  static constexpr size_t kFlushBytes = 1 << 16;

  void take(const Field& field) override {
    if ((field.is_data || style_.with_shown) && begin(field.key, field.look))
      put_value(field.value);
  }
  void object(std::string_view key, std::string_view /*meaning*/, const Description& describe,
              const Look& look) override {
    if (begin(key, look)) put_object(describe);
  }
  void list(std::string_view key, std::string_view /*meaning*/, const Table& table,
            const Look& look) override {
    if (begin(key, look)) put_table(table);
  }

  bool is_compact() const { return style_.line_depth == 0; }

  void separate(bool first, size_t indent = 0) {
    if (!first) text += ',';
    if (indent > 0) {
      text.append("\n").append(indent, ' ');
    } else if (!first && !is_compact()) {
      text += ' ';
    }
  }

  bool begin(std::string_view key, const Look& look) {
    if (look.absent) return false;
    separate(std::exchange(first_, false), object_depth_ == 1 && !is_compact() ? 1 : 0);
    text.append("\"").append(key).append(is_compact() ? "\":" : "\": ");
    return true;
  }

  void put_object(const Description& describe) {
    text += '{';
    first_ = true;
    ++object_depth_;
    describe(*this);
    --object_depth_;
    first_ = false;
    text += '}';
  }

  void put(std::monostate /*nothing*/) { text += "null"; }
  void put(bool flag) { text += flag ? "true" : "false"; }
  void put(std::integral auto number) { text += fmt::format_int(number).c_str(); }
  void put(double number) { text += json_number(number); }

  void put(const Value::List& items) {
    text += '[';
    for (size_t i = 0; i < items.size; ++i) {
      separate(i == 0);
      put_value(items[i]);
    }
    text += ']';
  }

  void put(std::string_view raw) {
    text += '"';
    while (!raw.empty()) {
      const auto [code, bytes] = first_character(raw);
      // '<' is escaped so that the text can stand in a page's script element.
      if (code < 0x20 || (code >= 0x7F && code < 0xA0) || code == kNotUtf8 ||
          (code == '<' && !is_compact())) {
        text += fmt::format("\\u{:04x}", static_cast<unsigned>(code));
      } else {
        if (code == '"' || code == '\\') text += '\\';
        text += raw.substr(0, bytes);
      }
      raw.remove_prefix(bytes);
    }
    text += '"';
  }

  void flush() {
    if (out_ == nullptr) return;
    std::fwrite(text.data(), 1, text.size(), out_);
    text.clear();
  }

  std::FILE* out_;
  JsonStyle style_;
  int object_depth_ = 0;
  int list_depth_ = 0;
  bool first_ = true;
};

}  // namespace

void write_json_of(const Description& describe, std::FILE* out, JsonStyle style) {
  JsonWriter(out, style).put_document(describe);
}

std::string json_of(const Description& describe, JsonStyle style) {
  JsonWriter json(nullptr, style);
  json.put_document(describe);
  return std::move(json.text);
}

std::string compact_json(const Table& table) {
  JsonWriter json(nullptr, {.line_depth = 0});
  json.put_table(table);
  return std::move(json.text);
}

std::string compact_json(const Value& value) {
  JsonWriter json(nullptr, {.line_depth = 0});
  json.put_value(value);
  return std::move(json.text);
}

std::string json_number(double number) {
  return std::abs(number) < 1e6 ? fmt::format("{:.9g}", number) : fmt::to_string(number);
}

}  // namespace lagline::views
