// Text for a terminal: 80 columns, with colour only where it is wanted. Every piece of text is
// made printable here, so names from the program can be passed as they are.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

namespace lagline::views {

enum class Style { plain, strong, alarm, faint };

struct Column {
  enum Kind {
    number,  ///< Aligned right, and never cut.
    word,    ///< Aligned left, and never cut.
    name,    ///< Aligned left, and cut if the table is too wide.
  };

  std::string title;
  Kind kind = number;
};

struct Row {
  std::vector<std::string> cells;
  /// Paragraphs below the row, indented to its second column.
  std::vector<std::string> details = {};
  Style style = Style::plain;
};

class TextWriter {
 public:
  static constexpr size_t kColumns = 80;

  /// Uses colour if `out` is a terminal and NO_COLOR is unset.
  explicit TextWriter(std::FILE* out, bool all_rows = false);

  bool all_rows() const { return all_rows_; }

  /// Wraps at spaces. Later lines are indented by `hang` more.
  void paragraph(std::string_view text, size_t indent = 2, Style style = Style::plain,
                 size_t hang = 0);
  /// A line that must not be broken, such as a command to copy.
  void unbroken(std::string_view text);
  void blank_line();
  /// A blank line and a title.
  void heading(std::string_view title);
  /// Shows the first `most` rows, unless all were asked for, and says how many more there are.
  void table(const std::vector<Column>& columns, std::vector<Row> rows, size_t most = 12);

 private:
  void put(size_t indent, std::string_view text, Style style);

  std::FILE* out_;
  bool colour_;
  bool all_rows_;
};

}  // namespace lagline::views
