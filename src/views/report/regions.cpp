// The tree of regions and kernels.
#include <algorithm>
#include <numeric>

#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::RegionNode;

double weight_of(const RegionNode& node) { return std::max(node.sums.time_s, node.sums.device_s); }

/// Puts first, in their own order, the `most` nodes with most time. No node has more than its
/// parent, so those form a tree.
std::vector<RegionNode> heaviest_first(const std::vector<RegionNode>& nodes, size_t most) {
  std::vector<size_t> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return weight_of(nodes[i]); });
  std::sort(order.begin(), order.begin() + std::min(order.size(), most));
  std::vector<RegionNode> chosen(nodes.size());
  std::ranges::transform(order, chosen.begin(), [&](size_t i) { return nodes[i]; });
  return chosen;
}

/// Keeps the indentation whole, which a table that cut the name in its middle would not.
std::string indented_name(const RegionNode& node, size_t columns) {
  const size_t indent = std::min(2 * node.depth, columns / 2);
  return std::string(indent, ' ') + shorten(printable(node.name), columns - indent);
}

}  // namespace

void describe_regions(const Result& result, Fields& report) {
  constexpr size_t kMostRows = 24;
  const std::vector<RegionNode>& nodes = result.regions.nodes;
  const bool has_mpi = std::ranges::any_of(nodes, [](auto& node) { return node.sums.mpi_s > 0; });
  const bool has_gpu =
      std::ranges::any_of(nodes, [](auto& node) { return node.sums.device_s > 0; });
  const size_t name_columns = TextWriter::kColumns + 8 - 11 * (4 + has_mpi + has_gpu);
  const auto describe = [&](const RegionNode& node, Fields& row) {
    const analysis::RegionSums& sums = node.sums;
    const char* kind = node.role == analysis::Role::kernel ? "kernel" : "region";
    const char* mark = sums.untimed > 0 ? "~" : "";
    row.add("path", kName, result.regions.path_of(node),
            "The names from the outermost region down to it");
    row.add("name", kName, node.name, "The last of them",
            {.text = indented_name(node, name_columns)});
    add_domain(node.domain, row);
    row.add("kind", kWord, node.is_call() ? "call" : kind, "`region`, `kernel` or `call`");
    row.add("count", kCount, sums.count, "How often it was entered");
    row.add("time_s", kAnySeconds, sums.time_s, "On the host, with all that lies within it",
            {.heading = "inclusive", .mark = mark});
    row.add("exclusive_s", kAnySeconds, sums.exclusive_s, "Without the nodes below it",
            {.mark = mark});
    row.add("mpi_s", kAnySeconds, sums.mpi_s, "In MPI, at any depth", {.heading = "in MPI"});
    row.add("device_s", kSeconds, known_if(sums.device_s > 0, sums.device_s),
            "Of GPU work that was launched within it", {.heading = "on GPU"});
    row.add("estimated", kFlag, true,
            "Its times are estimates: it was [too frequent to time](overhead.md#the-budget)",
            {.absent = sums.untimed == 0});
    row.add("bytes", kBytes, sums.bytes, "What its calls moved");
    add_top_rank(node.spread, row);
  };
  report.list("regions",
              "The [tree of regions](kokkos.md#the-report), summed over ranks, parents first",
              {nodes, describe});
  report.exhibit({heaviest_first(nodes, report.all_rows ? nodes.size() : kMostRows), describe},
                 {.title = "Region tree, summed over ranks",
                  .columns = {"name", "count", "time_s", "exclusive_s", has_mpi ? "mpi_s" : "",
                              has_gpu ? "device_s" : ""},
                  .most = kMostRows});
}

}  // namespace lagline::views
