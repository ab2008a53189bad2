// docs/json.md lists the keys as the report describes them. LAGLINE_UPDATE_DOCS=1 rewrites the
// list.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <sstream>

#include "views/report/report.h"

namespace lagline::views {
namespace {

/// The rows of a Markdown table. An inner object or list with keys already seen refers to those.
class KeyRows : public Fields {
 public:
  using Seen = std::map<std::string, std::string>;

  KeyRows(std::string owner, Seen& seen) : owner_(std::move(owner)), seen_(seen) {}

  /// Key, then the other cells.
  std::vector<std::pair<std::string, std::string>> rows;

 protected:
  void take(const Field& field) override {
    if (!field.is_data || field.meaning.empty()) return;
    const char* brackets = field.value.as<Value::List>() != nullptr ? "[]" : "";
    rows.emplace_back(std::string(field.key) + brackets,
                      fmt::format("{} | {}", field.unit.name, field.meaning));
  }
  void object(std::string_view key, std::string_view meaning, const Description& describe,
              const Look& /*look*/) override {
    nest(std::string(key), meaning, describe);
  }
  void list(std::string_view key, std::string_view meaning, const Table& table,
            const Look& /*look*/) override {
    nest(std::string(key) + "[]", meaning,
         [&](Fields& row) { table.describe(Table::kBlankRow, row); });
  }

  virtual void nest(const std::string& key, std::string_view meaning, const Description& describe) {
    KeyRows inner(owner_ + key + ".", seen_);
    describe(inner);
    const auto [first, is_new] = seen_.try_emplace(inner.text(), owner_ + key);
    rows.emplace_back(
        key, fmt::format("| {}{}", meaning, is_new ? "" : ". As `" + first->second + "`."));
    if (!is_new) return;
    for (const auto& [name, cells] : inner.rows)
      rows.emplace_back(fmt::format("{}.{}", key, name), cells);
  }

 public:
  std::string text() const {
    if (rows.empty()) return "";
    std::string table = "\n| key | unit | meaning |\n|---|---|---|\n";
    for (const auto& [key, cells] : rows) table += fmt::format("| `{}` | {} |\n", key, cells);
    return table;
  }

 private:
  std::string owner_;
  Seen& seen_;
};

/// Gives each object and list of the report a section.
class KeySections : public KeyRows {
 public:
  explicit KeySections(Seen& seen) : KeyRows("", seen), seen_(seen) {}

  std::string sections;

 private:
  void nest(const std::string& key, std::string_view meaning,
            const Description& describe) override {
    KeyRows inner(key + ".", seen_);
    describe(inner);
    sections += fmt::format("\n### `{}`\n\n{}{}\n{}", key, meaning,
                            meaning.ends_with('.') ? "" : ".", inner.text());
  }

  Seen& seen_;
};

TEST(JsonDoc, ListsTheKeysThatTheReportDescribes) {
  KeyRows::Seen seen;
  KeySections keys(seen);
  describe_report(Result{}, keys);

  const char* path = LAGLINE_TESTS_DIR "/../docs/json.md";
  std::stringstream file;
  file << std::ifstream(path).rdbuf();
  const std::string page = file.str();
  const std::string wanted =
      page.substr(0, page.find("## Keys\n")) + "## Keys\n" + keys.text() + keys.sections;
  if (std::getenv("LAGLINE_UPDATE_DOCS") != nullptr) {
    std::ofstream(path) << wanted;
    return;
  }
  EXPECT_EQ(page, wanted) << "Run this test with LAGLINE_UPDATE_DOCS=1, and commit docs/json.md.";
}

}  // namespace
}  // namespace lagline::views
