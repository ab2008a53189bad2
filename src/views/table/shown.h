// Descriptions as people see them: the cells that the text and the page share.
#pragma once

#include <deque>

#include "views/table/table.h"

namespace lagline::views {

struct ShownColumn {
  std::string key;
  std::string heading;
  std::string meaning;
  const Unit* unit = nullptr;
  /// Of each row. The text is the program's, of any bytes; a number is NaN where there is none.
  /// In a whole table, the last rows may have neither.
  std::vector<std::string> texts;
  std::vector<double> numbers;
  /// Some row has more than null, zero or empty text.
  bool has_content = false;
};

struct ShownTable {
  std::string title;
  std::vector<ShownColumn> columns;
  size_t rows = 0;
  size_t rows_left_out = 0;
  std::vector<std::string> notes;

  /// There is nothing to show, not even a title.
  bool is_blank() const { return columns.empty() ? notes.empty() : rows == 0; }
};

/// The layout's columns and details, for its first `most` rows. Throws std::logic_error if the
/// table lacks one.
ShownTable shown_table(const Table& table, const Layout& layout, size_t most);

/// All the data of a list, and then a table for each list within its rows, such as
/// `devices.streams`. Each has at most `most` rows.
std::deque<ShownTable> whole_tables(std::string_view key, std::string_view meaning,
                                    const Table& table, size_t most);

/// Prints the exhibits of a description.
void write_exhibits(const Description& describe, TextWriter& out);

}  // namespace lagline::views
