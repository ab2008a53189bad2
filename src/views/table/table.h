// The terms in which each table is described, once. A description is a function that names a row's
// fields one after another; JSON, text, the page, SQLite, CSV and docs/json.md each listen to it in
// their own way. Nothing is kept, so a table of any length takes no memory.
//
//   const Table messages(result.messages, [](const Message& message, Fields& row) {
//     row.add("to", kId, message.to, "The receiving rank");
//     row.add("bytes", kBytes, message.bytes, "Their size");
//   });
//   report.list("messages", "Each pair of ranks", messages);
//   report.exhibit(messages, {.title = "Messages", .columns = {"to", "bytes"}, .largest =
//   "bytes"});
//
// A description names the same fields for every row, even for one that is default-constructed:
// that is how the columns of an empty table are found. `Look::absent` leaves a field out.
#pragma once

#include <functional>
#include <tuple>

#include "views/base/text_writer.h"
#include "views/table/value.h"

namespace lagline::views {

class Fields;
using Description = std::function<void(Fields&)>;

/// Items, and how to describe one. It refers to items that have a name, and keeps those that do
/// not.
class Table {
 public:
  static constexpr size_t kBlankRow = SIZE_MAX;

  template <class Items, class Describe>
  Table(Items&& items, Describe describe_item)
      : size_(items.size()),
        describe_([held = std::tuple<Items>(std::forward<Items>(items)), describe_item](
                      size_t index, Fields& row) {
          using Item = typename std::remove_cvref_t<Items>::value_type;
          if constexpr (std::default_initializable<Item>) {
            static const Item kBlank{};
            if (index == kBlankRow) return describe_item(kBlank, row);
          }
          describe_item(std::get<0>(held).at(index), row);
        }) {}

  size_t size() const { return size_; }
  void describe(size_t index, Fields& row) const;

 private:
  size_t size_;
  std::function<void(size_t, Fields&)> describe_;
};

/// A map's entries, as the items of a table.
template <class Map>
auto entries_of(const Map& map) {
  using Entry = std::pair<typename Map::key_type, typename Map::mapped_type>;
  return std::vector<Entry>(map.begin(), map.end());
}

/// What is unusual about a field.
struct Look {
  /// For people. By default the key, with spaces and without its unit.
  std::string_view heading;
  /// What people see before the value, such as "~", or in its place.
  std::string_view mark;
  std::string_view text;
  /// This row has no such key in JSON, and null in a table.
  bool absent = false;
};

struct Field {
  std::string_view key;
  const Unit& unit;
  Value value;
  std::string_view meaning;
  Look look;
  /// False for what only people see.
  bool is_data;
};

/// Keys of fields. An empty one is skipped.
using Keys = std::vector<std::string_view>;

/// How people see a table. One without rows is not shown. A layout without columns is its notes.
struct Layout {
  std::string title;
  Keys columns;
  /// The text puts these below each row, and the page beside it.
  Keys details;
  /// The key to sort by, largest first.
  std::string_view largest;
  /// The rows that the text shows without `--all`.
  size_t most = 12;
  Style style = Style::plain;
  /// Paragraphs below the table. An empty one is skipped.
  std::vector<std::string> notes;
};

/// Listens to the description of a document or of one row, and ignores what it has no use for.
/// Arguments need to last only for the call.
class Fields {
 public:
  virtual ~Fields() = default;

  /// A key of the JSON and a column of the exports. A layout can show it too.
  void add(std::string_view key, const Unit& unit, Value value, std::string_view meaning,
           const Look& look = {});
  /// A value that is only for layouts.
  void show(std::string_view key, const Unit& unit, Value value, const Look& look = {});

  virtual void object(std::string_view key, std::string_view meaning, const Description& describe,
                      const Look& look = {});
  virtual void list(std::string_view key, std::string_view meaning, const Table& table,
                    const Look& look = {});
  /// Shows a table in the text and on the page. The page also has each list whole.
  virtual void exhibit(const Table& table, const Layout& layout);

  /// Where the page puts the tables that follow.
  std::string_view section;
  /// The row's position in its table.
  size_t index = 0;
  /// Set it to keep a row from people.
  bool hidden = false;
  /// Whether the reader has asked for, or has room for, every row.
  bool all_rows = true;

 protected:
  virtual void take(const Field& field);
};

/// For a layout that has only notes.
const Table& no_rows();

}  // namespace lagline::views
