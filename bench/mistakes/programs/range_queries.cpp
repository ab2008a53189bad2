// Answers queries over a column. To keep its resident size low, it calls malloc_trim after each,
// and the next query faults the same pages in again. The fix trims once, at the end.
#include <malloc.h>

#include <vector>

#include "common.h"

namespace {

constexpr int kQueries = 800;
constexpr size_t kRows = 1 << 20;

PLACE std::vector<uint32_t> select_rows(const std::vector<uint32_t>& column, uint32_t limit) {
  std::vector<uint32_t> rows(column.size());
  size_t count = 0;
  for (size_t row = 0; row < column.size(); ++row) {
    rows[count] = row;
    count += column[row] < limit;
  }
  rows.resize(count);
  return rows;
}

PLACE uint64_t answer_query(const std::vector<uint32_t>& column, uint32_t limit) {
  const std::vector<uint32_t> rows = select_rows(column, limit);
  uint64_t hash = 0;
  for (const uint32_t row : rows) hash = (hash ^ row) * 1099511628211U;
  return hash;
}

}  // namespace

int main(int argc, char** argv) {
  const bool is_fixed = asks_for_fix(argc, argv);
  uint64_t state = 1;
  std::vector<uint32_t> column(kRows);
  for (uint32_t& value : column) value = next_uniform(&state) * 1000;
  uint64_t total = 0;
  for (int query = 0; query < kQueries; ++query) {
    total += answer_query(column, 900 + query % 100);
    if (!is_fixed) malloc_trim(0);
  }
  malloc_trim(0);
  printf("%ju\n", static_cast<uintmax_t>(total));
}
