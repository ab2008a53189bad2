#include "views/region_report.h"

#include <algorithm>

#include "views/json_fields.h"
#include "views/words.h"

namespace lagline::views {
namespace {

using analysis::RegionNode;

constexpr size_t kRegionRowsShown = 24;

double weight_of(const RegionNode& node) { return std::max(node.sums.time_s, node.sums.device_s); }

/// The nodes with most time. No node has more than its parent, so they form a tree.
std::vector<const RegionNode*> heaviest_nodes(const std::vector<RegionNode>& nodes, size_t most) {
  std::vector<const RegionNode*> chosen;
  chosen.reserve(nodes.size());
  for (const RegionNode& node : nodes) chosen.push_back(&node);
  std::ranges::stable_sort(chosen, std::greater(), [](auto* node) { return weight_of(*node); });
  chosen.resize(std::min(chosen.size(), most));
  std::ranges::sort(chosen);
  return chosen;
}

std::string seconds_or_dash(double time_s) { return time_s > 0 ? seconds_text(time_s) : "-"; }

/// Keeps the indentation whole, which a table that cut the name in its middle would not.
std::string indented_name(const RegionNode& node, size_t columns) {
  const size_t indent = std::min(2 * node.depth, columns / 2);
  return std::string(indent, ' ') + shorten(printable(node.name), columns - indent);
}

}  // namespace

void write_region_section(const analysis::Result& result, TextWriter& out) {
  const std::vector<RegionNode>& nodes = result.regions.nodes;
  if (nodes.empty()) return;
  const bool has_mpi = std::ranges::any_of(nodes, [](auto& node) { return node.sums.mpi_s > 0; });
  const bool has_gpu =
      std::ranges::any_of(nodes, [](auto& node) { return node.sums.device_s > 0; });
  std::vector<Column> columns = {{"name", Column::name}, {"count"}, {"inclusive"}, {"exclusive"}};
  if (has_mpi) columns.push_back({"in MPI"});
  if (has_gpu) columns.push_back({"on GPU"});
  const size_t name_columns = TextWriter::kColumns + 8 - 11 * columns.size();

  std::vector<Row> rows;
  for (const RegionNode* node :
       heaviest_nodes(nodes, out.all_rows() ? nodes.size() : kRegionRowsShown)) {
    const analysis::RegionSums& sums = node->sums;
    rows.push_back({{indented_name(*node, name_columns), count_text(sums.count),
                     seconds_or_dash(sums.time_s), seconds_or_dash(sums.exclusive_s)}});
    if (has_mpi) rows.back().cells.push_back(seconds_or_dash(sums.mpi_s));
    if (has_gpu) rows.back().cells.push_back(seconds_or_dash(sums.device_s));
  }
  // The table says how many rows it leaves out.
  rows.resize(nodes.size());
  out.heading("Region tree, summed over ranks");
  out.table(columns, rows, kRegionRowsShown);
}

void write_region_keys(const analysis::RegionTree& tree, JsonWriter& json) {
  json.rows("regions", tree.nodes, [&](const RegionNode& node) {
    const analysis::RegionSums& sums = node.sums;
    const bool is_kernel = node.role == analysis::Role::kernel;
    json.field("path", tree.path_of(node)).field("name", node.name);
    write_domain(node.domain, json);
    json.field("kind", node.is_call() ? "call" : (is_kernel ? "kernel" : "region"))
        .field("count", sums.count)
        .field("time_s", sums.time_s)
        .field("exclusive_s", sums.exclusive_s)
        .field("mpi_s", sums.mpi_s)
        .field("device_s", sums.device_s > 0 ? std::optional(sums.device_s) : std::nullopt)
        .field("bytes", sums.bytes)
        .field("max_rank", node.spread.max_rank)
        .field("max_s", node.spread.max_s);
  });
}

}  // namespace lagline::views
