#include "analysis/model/region_tree.h"

#include <algorithm>

namespace lagline::analysis {

void RegionSums::add(const RegionSums& other) {
  count += other.count;
  bytes += other.bytes;
  time_s += other.time_s;
  exclusive_s += other.exclusive_s;
  mpi_s += other.mpi_s;
  device_s += other.device_s;
  untimed += other.untimed;
}

size_t RegionTree::find_or_add(const RegionNode& like) {
  const auto [entry, is_new] =
      index.try_emplace({like.parent, like.domain, like.role, like.name}, nodes.size());
  if (is_new) {
    const size_t depth = like.parent == kNoRegion ? 0 : nodes[like.parent].depth + 1;
    nodes.push_back({like.parent, depth, like.domain, like.role, like.name});
  }
  return entry->second;
}

std::vector<std::string_view> RegionTree::path_of(const RegionNode& node) const {
  std::vector<std::string_view> path = {node.name};
  for (size_t outer = node.parent; outer != kNoRegion; outer = nodes[outer].parent) {
    path.push_back(nodes[outer].name);
  }
  std::ranges::reverse(path);
  return path;
}

void RegionTree::conclude() {
  index.clear();
  std::vector<size_t> by_time(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) by_time[i] = nodes.size() - 1 - i;
  std::ranges::stable_sort(by_time, {}, [&](size_t i) {
    return std::max(nodes[i].sums.time_s, nodes[i].sums.device_s);
  });
  // Lists of least time first, since they are taken from their ends.
  std::vector<size_t> pending;
  std::vector<std::vector<size_t>> children(nodes.size());
  for (const size_t i : by_time) {
    (nodes[i].parent == kNoRegion ? pending : children[nodes[i].parent]).push_back(i);
  }
  std::vector<RegionNode> ordered;
  std::vector<size_t> new_index(nodes.size());
  while (!pending.empty()) {
    const size_t i = pending.back();
    pending.pop_back();
    pending.insert(pending.end(), children[i].begin(), children[i].end());
    new_index[i] = ordered.size();
    if (nodes[i].parent != kNoRegion) nodes[i].parent = new_index[nodes[i].parent];
    ordered.push_back(std::move(nodes[i]));
  }
  nodes = std::move(ordered);
}

}  // namespace lagline::analysis
