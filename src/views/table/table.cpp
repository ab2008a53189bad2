#include "views/table/table.h"

namespace lagline::views {

void Table::describe(size_t index, Fields& row) const {
  row.index = index;
  row.hidden = false;
  describe_(index, row);
}

void Fields::add(std::string_view key, const Unit& unit, Value value, std::string_view meaning,
                 const Look& look) {
  take({key, unit, value, meaning, look, true});
}

void Fields::show(std::string_view key, const Unit& unit, Value value, const Look& look) {
  take({key, unit, value, "", look, false});
}

void Fields::object(std::string_view, std::string_view, const Description&, const Look&) {}
void Fields::list(std::string_view, std::string_view, const Table&, const Look&) {}
void Fields::exhibit(const Table&, const Layout&) {}
void Fields::take(const Field&) {}

const Table& no_rows() {
  static const Table kTable(std::vector<int>(), [](int, Fields&) {});
  return kTable;
}

}  // namespace lagline::views
