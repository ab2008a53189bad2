// Descriptions as people see them: the cells that the text and the page share.
#pragma once

#include "views/table/table.h"

namespace lagline::views {

struct ShownColumn {
  std::string_view key;
  std::string heading;
  std::string meaning;
  const Unit* unit = nullptr;
  /// Of each row. The text is the program's, of any bytes; a number is NaN where there is none.
  std::vector<std::string> texts;
  std::vector<double> numbers;
  /// Some row has more than null, zero or empty text.
  bool has_content = false;
};

struct ShownTable {
  std::vector<ShownColumn> columns;
  size_t rows = 0;
  size_t rows_left_out = 0;
  /// There is nothing to show, not even a title.
  bool is_blank = false;
};

/// The layout's columns and then `more`, for its first `most` rows. Throws std::logic_error if the
/// table lacks one.
ShownTable shown_table(const Table& table, const Layout& layout, const Keys& more, size_t most);

/// Prints the exhibits of a description.
void write_exhibits(const Description& describe, TextWriter& out);

}  // namespace lagline::views
