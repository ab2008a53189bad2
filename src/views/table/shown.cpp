#include "views/table/shown.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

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

/// Adds to the table's last row. Earlier rows that lacked the field get an empty cell.
void add_cell(const Field& field, size_t rows, ShownColumn& column) {
  if (column.unit == nullptr) {
    column = {column.key, heading_of(field), std::string(field.meaning), &field.unit};
  }
  column.texts.resize(rows - 1);
  column.numbers.resize(rows - 1, NAN);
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
    const ShownTable shown = shown_table(table, layout, all_rows ? SIZE_MAX : layout.most);
    if (shown.is_blank()) return;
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

/// Adds rows to one of `tables`. An object's fields become columns such as `where.line`.
class WholeRows : public Fields {
 public:
  WholeRows(std::deque<ShownTable>& tables, size_t most) : tables_(tables), most_(most) {}

  /// Each row begins with the cells that name the `outer` table's last row.
  void append(const std::string& title, std::string_view meaning, const Table& table,
              const ShownTable* outer) {
    constexpr size_t kNamingColumns = 2;
    const auto found = std::ranges::find(tables_, title, &ShownTable::title);
    shown_ =
        found != tables_.end()
            ? &*found
            : &tables_.emplace_back(ShownTable{.title = title, .notes = {std::string(meaning)}});
    const size_t kept = std::min(table.size(), most_ - shown_->rows);
    shown_->rows_left_out += table.size() - kept;
    for (size_t i = 0; i < kept; ++i) {
      ++shown_->rows;
      for (size_t at = 0; outer != nullptr && at < std::min(kNamingColumns, outer->columns.size());
           ++at) {
        const ShownColumn& of = outer->columns[at];
        const Look look{.heading = of.heading, .text = of.texts.back()};
        put("." + of.key, {of.key, *of.unit, of.numbers.back(), of.meaning, look, true});
      }
      table.describe(i, *this);
    }
  }

 private:
  void put(const std::string& key, const Field& field) {
    const auto found = std::ranges::find(shown_->columns, key, &ShownColumn::key);
    add_cell(
        field, shown_->rows,
        found != shown_->columns.end() ? *found : shown_->columns.emplace_back(ShownColumn{key}));
  }
  void take(const Field& field) override {
    if (!field.is_data || field.look.absent || field.value.is_null()) return;
    const std::string key = prefix_ + std::string(field.key);
    put(key, {key,
              field.unit,
              field.value,
              field.meaning,
              {.heading = key, .mark = field.look.mark},
              true});
  }
  void object(std::string_view key, std::string_view /*meaning*/, const Description& describe,
              const Look& look) override {
    const std::string outer = std::exchange(prefix_, prefix_ + std::string(key) + ".");
    if (!look.absent) describe(*this);
    prefix_ = outer;
  }
  void list(std::string_view key, std::string_view meaning, const Table& table,
            const Look& /*look*/) override {
    if (!prefix_.empty()) return;
    WholeRows(tables_, most_)
        .append(shown_->title + "." + std::string(key), meaning, table, shown_);
  }

  std::deque<ShownTable>& tables_;
  size_t most_;
  ShownTable* shown_ = nullptr;
  std::string prefix_;
};

}  // namespace

ShownTable shown_table(const Table& table, const Layout& layout, size_t most) {
  ShownTable shown{.title = layout.title, .notes = layout.notes};
  for (const Keys* keys : {&layout.columns, &layout.details}) {
    for (const std::string_view key : *keys) {
      if (!key.empty()) shown.columns.push_back({std::string(key)});
    }
  }
  FieldVisitor row([&](const Field& field) {
    const auto column = std::ranges::find(shown.columns, field.key, &ShownColumn::key);
    if (column != shown.columns.end()) add_cell(field, shown.rows, *column);
  });
  const std::vector<size_t> order = rows_in_order(table, layout.largest);
  while (shown.rows < std::min(order.size(), most)) table.describe(order[shown.rows++], row);
  shown.rows_left_out = order.size() - shown.rows;
  for (const ShownColumn& column : shown.columns) {
    if (column.texts.size() == shown.rows) continue;
    throw std::logic_error(fmt::format("the rows of '{}' have no '{}'", layout.title, column.key));
  }
  return shown;
}

std::deque<ShownTable> whole_tables(std::string_view key, std::string_view meaning,
                                    const Table& table, size_t most) {
  std::deque<ShownTable> tables;
  WholeRows(tables, most).append(std::string(key), meaning, table, nullptr);
  return tables;
}

void write_exhibits(const Description& describe, TextWriter& out) {
  TextExhibits exhibits(out);
  describe(exhibits);
}

}  // namespace lagline::views
