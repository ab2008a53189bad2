// One table as CSV.
#include <fmt/format.h>

#include <set>

#include "views/base/words.h"
#include "views/export/tables.h"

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

class CsvTable : public TableSink {
 public:
  CsvTable(std::string_view wanted, std::FILE* out) : wanted_(wanted), out_(out) {}

  bool begin(const std::string& table, const std::vector<TableColumn>& columns) override {
    tables.insert(table);
    if (table != wanted_) return false;
    TableRow names(columns.size());
    std::ranges::transform(columns, names.begin(), &TableColumn::name);
    add(names);
    return true;
  }

  void add(const TableRow& row) override {
    std::string line;
    for (const TableValue& value : row) line += std::visit(CsvField{}, value) + ',';
    line.back() = '\n';
    std::fwrite(line.data(), 1, line.size(), out_);
  }

  std::set<std::string, std::less<>> tables;

 private:
  std::string_view wanted_;
  std::FILE* out_;
};

}  // namespace

void write_csv(const Export& job, std::string_view table, std::FILE* out) {
  CsvTable csv(table, out);
  write_tables(job, csv);
  if (csv.tables.contains(table)) return;
  throw std::invalid_argument(fmt::format("this run has no table '{}'; choose one of {}",
                                          printable(table), fmt::join(csv.tables, ", ")));
}

}  // namespace lagline::views
