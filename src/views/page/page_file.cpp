#include "views/page/page_file.h"

#include <zlib.h>

#include <algorithm>
#include <stdexcept>

#include "page_template.h"
#include "views/table/json.h"
#include "views/table/shown.h"

namespace lagline::views {
namespace {

/// Larger data is compressed. Smaller data stays text that can be searched.
constexpr size_t kMostPlainBytes = 2 << 20;

std::string deflated(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(text.data()), text.size(), 4) != Z_OK) {
    throw std::runtime_error("there is too little memory to compress the page");
  }
  packed.resize(size);
  return packed;
}

struct PageTable {
  std::string_view section;
  /// A list with all its data, which stays folded until it is wanted.
  bool is_whole = false;
  ShownTable shown;
};

/// Gathers the tables of a description.
struct PageTables : Fields {
  void exhibit(const Table& table, const Layout& layout) override {
    ShownTable shown = shown_table(table, layout, kMostPageRows);
    if (shown.is_blank()) return;
    std::erase_if(shown.columns, [&](const ShownColumn& column) {
      return !column.has_content && std::ranges::count(layout.details, column.key) > 0;
    });
    all.push_back({section, false, std::move(shown)});
  }
  void list(std::string_view key, std::string_view meaning, const Table& table,
            const Look& /*look*/) override {
    for (ShownTable& shown : whole_tables(key, meaning, table, kMostPageRows)) {
      if (shown.rows > 0) all.push_back({section, true, std::move(shown)});
    }
  }

  std::vector<PageTable> all;
};

void describe_column(ShownColumn column, Fields& row) {
  if (column.unit->kind != Column::number) column.numbers.clear();
  row.show("heading", kName, column.heading);
  row.show("meaning", kName, column.meaning);
  row.show("is_id", kFlag, column.unit == &kId);
  row.show("is_bytes", kFlag, column.unit == &kBytes || column.unit == &kAnyBytes);
  row.show("is_ranks", kFlag, column.unit == &kRanks);
  row.show("is_share", kFlag, column.key == "share");
  row.show("texts", kName, column.texts);
  row.show("numbers", kNumber, column.numbers);
}

void describe_page_table(const PageTable& table, Fields& row) {
  row.show("section", kName, table.section);
  row.show("is_whole", kFlag, table.is_whole);
  row.show("title", kName, table.shown.title);
  row.show("rows", kCount, table.shown.rows);
  row.show("left_out", kCount, table.shown.rows_left_out);
  row.show("notes", kName, table.shown.notes);
  row.list("columns", "", {table.shown.columns, describe_column});
}

}  // namespace

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - at);
    uint32_t group = 0;
    for (size_t i = 0; i < count; ++i) group |= uint8_t(bytes[at + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? kDigits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

void add_page_tables(const Description& describe, Fields& page) {
  PageTables tables;
  describe(tables);
  page.list("tables", "", {tables.all, describe_page_table});
}

void write_page_of(const Description& describe, std::FILE* out) {
  constexpr std::string_view kSlot = "{{data}}";
  std::string data = json_of(describe, {.with_shown = true});
  if (data.size() > kMostPlainBytes) data = '"' + base64(deflated(data)) + '"';
  const std::string_view html = kPageTemplate;
  const size_t slot = html.find(kSlot);
  for (const std::string_view part :
       {html.substr(0, slot), std::string_view(data), html.substr(slot + kSlot.size())}) {
    std::fwrite(part.data(), 1, part.size(), out);
  }
}

}  // namespace lagline::views
