// A run as flat tables: one for each list of the report, `run` for its other values, and `events`
// for a trace.
#pragma once

#include <variant>

#include "views/export/export.h"

namespace lagline::views {

using TableValue = std::variant<std::monostate, int64_t, double, std::string>;
using TableRow = std::vector<TableValue>;

struct TableColumn {
  std::string name;
  std::string meaning;
};

class TableSink {
 public:
  virtual ~TableSink() = default;
  /// Returns whether the table's rows are wanted.
  virtual bool begin(const std::string& table, const std::vector<TableColumn>& columns) = 0;
  virtual void add(const TableRow& row) = 0;
};

void write_tables(const Export& job, TableSink& sink);

}  // namespace lagline::views
