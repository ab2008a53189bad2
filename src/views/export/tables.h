// A run as flat tables: one for each array of the JSON report, `run` for its other values, and
// `events` for a trace.
#pragma once

#include <memory>
#include <variant>

#include "views/export/export.h"

namespace lagline::views {

using TableValue = std::variant<std::monostate, int64_t, double, std::string>;
using TableRow = std::vector<TableValue>;

class Tables {
 public:
  using Visitor = std::function<void(const std::string& table, const TableRow& row)>;
  static constexpr const char* kEvents = "events";

  explicit Tables(const Export& job);

  /// By table.
  const std::map<std::string, std::vector<std::string>>& columns() const { return columns_; }
  /// Visits the rows of all tables but `events`.
  void read_report(const Visitor& visit) const;
  void read_events(const Visitor& visit) const;

 private:
  const Export& job_;
  /// The JSON report, which is read back a row at a time.
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> document_;
  std::map<std::string, std::vector<std::string>> columns_;
};

}  // namespace lagline::views
