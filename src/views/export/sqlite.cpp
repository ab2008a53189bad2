// All tables as an SQLite database. Text from the program is only ever a bound value.
#include <fmt/format.h>
#include <sqlite3.h>

#include <memory>

#include "views/export/tables.h"

namespace lagline::views {
namespace {

class Database : public TableSink {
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

  /// `.schema` shows the meanings.
  bool begin(const std::string& table, const std::vector<TableColumn>& columns) override {
    std::string create = fmt::format("CREATE TABLE \"{}\" (\n", table);
    for (const TableColumn& column : columns) {
      create += fmt::format("  \"{}\"{} -- {}\n", column.name,
                            &column == &columns.back() ? "" : ",", column.meaning);
    }
    execute(create + ")");
    const std::string sql = fmt::format("INSERT INTO \"{}\" VALUES ({})", table,
                                        fmt::join(std::vector(columns.size(), '?'), ", "));
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr));
    insert_.reset(statement);
    return true;
  }

  void add(const TableRow& row) override {
    int column = 0;
    for (const TableValue& value : row) check(bind(insert_.get(), ++column, value));
    sqlite3_step(insert_.get());
    check(sqlite3_reset(insert_.get()));
  }

 private:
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
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> insert_{nullptr, &sqlite3_finalize};
};

}  // namespace

void write_sqlite(const Export& job, const std::filesystem::path& path) {
  Database database(path);
  // A database that was not finished is removed, so it needs no journal.
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
  write_tables(job, database);
  database.execute("COMMIT");
}

}  // namespace lagline::views
