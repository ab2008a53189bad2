// One table as CSV.
#include <fmt/format.h>

#include "views/export/tables.h"
#include "views/words.h"

namespace lagline::views {
namespace {

struct CsvField {
  std::string operator()(std::monostate /*none*/) const { return ""; }
  std::string operator()(int64_t number) const { return fmt::to_string(number); }
  std::string operator()(double number) const { return fmt::to_string(number); }

  std::string operator()(const std::string& raw) const {
    std::string text = printable(raw);
    // A spreadsheet would run this as a formula, quoted or not.
    const size_t first = text.find_first_not_of(' ');
    if (first != std::string::npos && text.find_first_of("=+-@") == first) text.insert(0, "'");
    if (text.find_first_of(",;\"") == std::string::npos) return text;
    std::string quoted = "\"";
    for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
  }
};

}  // namespace

void write_csv(const Export& job, std::string_view table, std::FILE* out) {
  const Tables tables(job);
  const auto columns = tables.columns().find(std::string(table));
  if (columns == tables.columns().end()) {
    std::vector<std::string_view> names;
    for (const auto& entry : tables.columns()) names.push_back(entry.first);
    throw std::invalid_argument(fmt::format("this run has no table '{}'; choose one of {}",
                                            printable(table), fmt::join(names, ", ")));
  }
  const auto write_line = [&](const std::string& from, const TableRow& row) {
    if (from != table) return;
    std::string line;
    for (const TableValue& value : row) line += std::visit(CsvField{}, value) + ',';
    line.back() = '\n';
    std::fwrite(line.data(), 1, line.size(), out);
  };
  write_line(columns->first, {columns->second.begin(), columns->second.end()});
  table == Tables::kEvents ? tables.read_events(write_line) : tables.read_report(write_line);
}

}  // namespace lagline::views
