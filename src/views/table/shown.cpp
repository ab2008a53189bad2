#include "views/table/shown.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "views/base/words.h"

namespace lagline::views {
namespace {

std::string heading_of(const Field& field) {
  if (!field.look.heading.empty()) return std::string(field.look.heading);
  std::string_view key = field.key;
  for (const std::string_view unit : {"_s", "_bytes"}) {
    if (key.ends_with(unit)) key.remove_suffix(unit.size());
  }
  std::string heading(key);
  std::ranges::replace(heading, '_', ' ');
  return heading;
}

class FieldVisitor : public Fields {
 public:
  explicit FieldVisitor(std::function<void(const Field&)> visit) : visit_(std::move(visit)) {}

 private:
  void take(const Field& field) override { visit_(field); }

  std::function<void(const Field&)> visit_;
};

std::vector<size_t> rows_in_order(const Table& table, std::string_view largest) {
  std::vector<double> sizes(table.size(), -INFINITY);
  size_t index = 0;
  FieldVisitor row([&](const Field& field) {
    if (field.key == largest && !field.value.is_null()) sizes[index] = field.value.number();
  });
  std::vector<size_t> order;
  for (; index < table.size(); ++index) {
    table.describe(index, row);
    if (!row.hidden) order.push_back(index);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return sizes[i]; });
  return order;
}

void add_cell(const Field& field, ShownColumn& column) {
  const Value value = known_if(!field.look.absent, field.value);
  std::string text(field.look.text);
  if (text.empty()) text = value_text(value, field.unit);
  if (!value.is_null()) text.insert(0, field.look.mark);
  const bool is_zero = value.number() == 0 && &field.unit != &kId;
  column.has_content |= !value.is_null() && !is_zero && !text.empty();
  column.texts.push_back(std::move(text));
  column.numbers.push_back(value.number());
}

class TextExhibits : public Fields {
 public:
  explicit TextExhibits(TextWriter& out) : out_(out) { all_rows = out.all_rows(); }

  void exhibit(const Table& table, const Layout& layout) override {
    if (layout.medium == Medium::page) return;
    const ShownTable shown =
        shown_table(table, layout, layout.details, all_rows ? SIZE_MAX : layout.most);
    if (shown.is_blank) return;
    out_.heading(layout.title);
    if (shown.rows > 0) write_rows(shown, layout);
    for (const std::string& note : layout.notes) out_.paragraph(note, 2, Style::plain, 2);
  }

 private:
  void write_rows(const ShownTable& shown, const Layout& layout) {
    std::vector<Column> columns;
    std::vector<Row> rows(shown.rows, {.style = layout.style});
    for (const ShownColumn& column : shown.columns) {
      const bool is_detail = std::ranges::count(layout.details, column.key) > 0;
      if (!is_detail) columns.push_back({column.heading, column.unit->kind});
      for (size_t i = 0; i < shown.rows; ++i) {
        (is_detail ? rows[i].details : rows[i].cells).push_back(column.texts[i]);
      }
    }
    out_.table(columns, std::move(rows), shown.rows);
    if (shown.rows_left_out == 0) return;
    out_.paragraph(fmt::format("and {} more", count_text(shown.rows_left_out)), 2, Style::faint);
  }

  TextWriter& out_;
};

}  // namespace

ShownTable shown_table(const Table& table, const Layout& layout, const Keys& more, size_t most) {
  ShownTable shown;
  for (const Keys* keys : {&layout.columns, &more}) {
    for (const std::string_view key : *keys) {
      if (!key.empty()) shown.columns.push_back({key});
    }
  }
  const std::vector<size_t> order = rows_in_order(table, layout.largest);
  shown.rows = std::min(order.size(), most);
  shown.is_blank = shown.columns.empty() ? layout.notes.empty() : order.empty();
  shown.rows_left_out = order.size() - shown.rows;
  FieldVisitor row([&](const Field& field) {
    const auto column = std::ranges::find(shown.columns, field.key, &ShownColumn::key);
    if (column == shown.columns.end()) return;
    if (column->unit == nullptr) {
      *column = {column->key, heading_of(field), std::string(field.meaning), &field.unit};
    }
    add_cell(field, *column);
  });
  for (size_t i = 0; i < shown.rows; ++i) table.describe(order[i], row);
  for (const ShownColumn& column : shown.columns) {
    if (column.texts.size() == shown.rows) continue;
    throw std::logic_error(
        fmt::format("'{}' needs one '{}' in each row", layout.title, column.key));
  }
  return shown;
}

void write_exhibits(const Description& describe, TextWriter& out) {
  TextExhibits exhibits(out);
  describe(exhibits);
}

}  // namespace lagline::views
