#include "views/base/text_writer.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "views/base/words.h"

namespace lagline::views {
namespace {

constexpr size_t kTableIndent = 2;
constexpr size_t kColumnGap = 2;
constexpr size_t kLongestSpelledOut = 140;

bool wants_colour(std::FILE* out) {
  // Open MPI gives its ranks a terminal, wherever its own output goes.
  if (std::getenv("OMPI_COMM_WORLD_RANK") != nullptr) return false;
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(fileno(out)) != 0 && (no_colour == nullptr || *no_colour == '\0') &&
         terminal != nullptr && std::string_view(terminal) != "dumb";
}

/// Narrows the widest name until the table fits; if that is not enough, any widest column.
std::vector<size_t> column_widths(const std::vector<Column>& columns,
                                  const std::vector<Row>& rows) {
  constexpr size_t kLeastName = 8;
  std::vector<size_t> widths(columns.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < widths.size(); ++i) {
      widths[i] = std::clamp(columns_of(row.cells[i]), widths[i], TextWriter::kColumns);
    }
  }
  const size_t room = TextWriter::kColumns - kTableIndent - kColumnGap * (columns.size() - 1);
  const auto claim = [&](size_t i) {
    return std::pair(columns[i].kind == Column::name && widths[i] > kLeastName, widths[i]);
  };
  while (std::accumulate(widths.begin(), widths.end(), size_t{0}) > room) {
    size_t widest = 0;
    for (size_t i = 1; i < widths.size(); ++i) {
      if (claim(i) > claim(widest)) widest = i;
    }
    --widths[widest];
  }
  return widths;
}

/// Different names that are cut to the same text are given in full below their rows.
void spell_out_twins(size_t column, size_t width, std::vector<Row>& rows) {
  std::map<std::string, std::set<std::string_view>> names;
  for (const Row& row : rows) names[shorten(row.cells[column], width)].insert(row.cells[column]);
  for (Row& row : rows) {
    const std::string& name = row.cells[column];
    if (names[shorten(name, width)].size() > 1 && columns_of(name) > width)
      row.details.insert(row.details.begin(), shorten(name, kLongestSpelledOut));
  }
}

std::string row_text(const std::vector<Column>& columns, const std::vector<size_t>& widths,
                     const Row& row) {
  std::string text;
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::string cell = shorten(row.cells[i], widths[i]);
    const std::string padding(widths[i] - columns_of(cell), ' ');
    text += columns[i].kind == Column::number ? padding + cell : cell + padding;
    text.append(kColumnGap, ' ');
  }
  text.erase(text.find_last_not_of(' ') + 1);
  return text;
}

}  // namespace

TextWriter::TextWriter(std::FILE* out, bool all_rows)
    : out_(out), colour_(wants_colour(out)), all_rows_(all_rows) {}

void TextWriter::put(size_t indent, std::string_view text, Style style) {
  constexpr std::string_view kCodes[] = {"", "\033[1m", "\033[1;31m", "\033[2m"};
  const bool styled = colour_ && style != Style::plain;
  const std::string line =
      fmt::format("{:{}}{}{}{}\n", "", indent, styled ? kCodes[static_cast<int>(style)] : "", text,
                  styled ? "\033[0m" : "");
  std::fwrite(line.data(), 1, line.size(), out_);
}

void TextWriter::paragraph(std::string_view text, size_t indent, Style style, size_t hang) {
  const std::string safe = printable(text);
  for (std::string_view rest = safe; !rest.empty(); indent += std::exchange(hang, 0)) {
    indent = std::min(indent, kColumns / 2);
    size_t end = start_within(rest, kColumns - indent).size();
    if (end < rest.size()) {
      const size_t space = rest.rfind(' ', end);
      if (space != std::string_view::npos && space > 0) end = space;
    }
    const std::string_view line = rest.substr(0, end);
    put(indent, line.substr(0, line.find_last_not_of(' ') + 1), style);
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', end), rest.size()));
  }
}

void TextWriter::unbroken(std::string_view text) { put(0, printable(text), Style::plain); }

void TextWriter::blank_line() { put(0, "", Style::plain); }

void TextWriter::heading(std::string_view title) {
  blank_line();
  paragraph(title, 0, Style::strong);
}

void TextWriter::table(const std::vector<Column>& columns, std::vector<Row> rows, size_t most) {
  const size_t hidden = all_rows_ || rows.size() <= most ? 0 : rows.size() - most;
  rows.resize(rows.size() - hidden);
  Row titles{.style = Style::faint};
  for (const Column& column : columns) titles.cells.push_back(column.title);
  rows.insert(rows.begin(), titles);
  for (Row& row : rows) {
    row.cells.resize(columns.size());
    for (std::string& cell : row.cells) cell = printable(cell);
  }
  const std::vector<size_t> widths = column_widths(columns, rows);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].kind == Column::name) spell_out_twins(i, widths[i], rows);
  }
  for (const Row& row : rows) {
    put(kTableIndent, row_text(columns, widths, row), row.style);
    for (const std::string& detail : row.details) {
      paragraph(detail, kTableIndent + widths[0] + kColumnGap);
    }
  }
  if (hidden > 0) paragraph(fmt::format("and {} more", count_text(hidden)), 2, Style::faint);
}

}  // namespace lagline::views
