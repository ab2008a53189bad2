// All tables as an SQLite database. Text from the program is only ever a bound value.
#include <fmt/format.h>
#include <sqlite3.h>

#include "views/export/tables.h"

namespace lagline::views {
namespace {

class Database {
 public:
  explicit Database(const std::filesystem::path& path) {
    sqlite3* handle = nullptr;
    // An absolute path cannot be taken for a URI or for ":memory:".
    const int status = sqlite3_open(std::filesystem::absolute(path).c_str(), &handle);
    handle_.reset(handle);
    check(status);
  }

  void execute(const std::string& sql) {
    check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
  }

  void create(const std::string& table, const std::vector<std::string>& columns) {
    std::vector<std::string> names;
    names.reserve(columns.size());
    for (const std::string& column : columns) names.push_back(identifier(column));
    execute(fmt::format("CREATE TABLE {} ({})", identifier(table), fmt::join(names, ", ")));
    const std::string sql = fmt::format("INSERT INTO {} VALUES ({})", identifier(table),
                                        fmt::join(std::vector(columns.size(), '?'), ", "));
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr));
    inserts_.try_emplace(table, statement, &sqlite3_finalize);
  }

  void insert(const std::string& table, const TableRow& row) {
    sqlite3_stmt* statement = inserts_.at(table).get();
    int column = 0;
    for (const TableValue& value : row) check(bind(statement, ++column, value));
    sqlite3_step(statement);
    check(sqlite3_reset(statement));
  }

 private:
  static std::string identifier(std::string name) {
    std::replace(name.begin(), name.end(), '"', '\'');
    return '"' + name + '"';
  }

  static int bind(sqlite3_stmt* to, int column, const TableValue& value) {
    if (const auto* whole = std::get_if<int64_t>(&value)) {
      return sqlite3_bind_int64(to, column, *whole);
    }
    if (const auto* real = std::get_if<double>(&value))
      return sqlite3_bind_double(to, column, *real);
    if (const auto* text = std::get_if<std::string>(&value)) {
      return sqlite3_bind_text64(to, column, text->data(), text->size(), nullptr, SQLITE_UTF8);
    }
    return sqlite3_bind_null(to, column);
  }

  void check(int status) const {
    if (status == SQLITE_OK) return;
    throw std::runtime_error(fmt::format("cannot write the database: {}; choose another place",
                                         sqlite3_errmsg(handle_.get())));
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, &sqlite3_close};
  std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> inserts_;
};

}  // namespace

void write_sqlite(const Export& job, const std::filesystem::path& path) {
  const Tables tables(job);
  Database database(path);
  // A database that was not finished is removed, so it needs no journal.
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
  for (const auto& [table, columns] : tables.columns()) database.create(table, columns);
  const auto insert = [&](const std::string& table, const TableRow& row) {
    database.insert(table, row);
  };
  tables.read_report(insert);
  tables.read_events(insert);
  database.execute("COMMIT");
}

}  // namespace lagline::views
