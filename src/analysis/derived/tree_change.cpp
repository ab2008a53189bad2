#include "analysis/derived/tree_change.h"

#include <algorithm>
#include <cmath>

#include "analysis/base/statistics.h"

namespace lagline::analysis {

std::string lasting_name(const std::string& function) {
  const size_t offset = function.rfind("+0x");
  return offset == std::string::npos ? function : "code in " + function.substr(0, offset);
}

namespace {

/// Appends the paths below `node`, which is at the end of `frames`, that changed by `least_s` in
/// its direction. Returns the sum of their changes.
double collect(const TreeChange& node, double sign, double least_s,
               std::vector<std::string>& frames, std::vector<ChangedPath>& paths) {
  const size_t known = paths.size();
  double below_s = 0;
  // What a call does inside is its library's affair.
  if (node.kind != FrameKind::call) {
    for (const auto& [name, child] : node.children) {
      frames.push_back(name);
      if (std::max(child.before_s, child.after_s) >= least_s)
        below_s += collect(child, sign, least_s, frames, paths);
      frames.pop_back();
    }
  }
  constexpr double kMost = 0.6;
  const double own_s = sign * node.change_s();
  if (frames.empty() || own_s < least_s || below_s >= kMost * own_s) return below_s;
  paths.resize(known);
  paths.push_back({frames, node.kind == FrameKind::call || node.kind == FrameKind::state,
                   node.before_s, node.after_s});
  return own_s;
}

}  // namespace

std::vector<double> wall_seconds_by_node(const Result& result) {
  if (!result.samples.has_stacks) return {};
  const CallTree& tree = result.samples.tree;
  const std::vector<CallTree::Node>& nodes = tree.nodes();
  const std::vector<bool> idle = tree.idle_nodes();
  const auto others_work_s = [&](uint32_t node) {
    const bool works = !idle[node] && is_working(tree.entry_at(node).state);
    return works ? std::max(0.0, nodes[node].self_s - nodes[node].main_s) : 0;
  };
  double waiting_s = 0, others_s = 0, asleep_s = 0, awake_s = 0;
  for (uint32_t node = 1; node < nodes.size(); ++node) {
    const SampleState state = tree.entry_at(node).state;
    waiting_s += waits_for_thread(state) ? nodes[node].main_s : 0;
    others_s += others_work_s(node);
    (is_asleep(state) ? asleep_s : awake_s) += nodes[node].main_s;
  }
  const double handed_s = std::min(waiting_s, others_s);
  // A thread that waits for a core is not sampled.
  double preempted_s = 0;
  for (const Rank& rank : result.ranks) preempted_s += rank.preempted_s.value_or(0);
  const double missing_s = std::clamp(result.time.total_s() - asleep_s - awake_s, 0.0, preempted_s);
  const double stretch = 1 + ratio(missing_s, awake_s);

  std::vector<double> times_s(nodes.size());
  for (uint32_t node = 1; node < nodes.size(); ++node) {
    const SampleState state = tree.entry_at(node).state;
    const double kept = waits_for_thread(state) ? 1 - ratio(handed_s, waiting_s) : 1;
    times_s[node] = (nodes[node].main_s * kept * (is_asleep(state) ? 1 : stretch) +
                     others_work_s(node) * ratio(handed_s, others_s)) /
                    result.ranks_per_launch();
  }
  return times_s;
}

void TreeChange::add(const Result& result, double TreeChange::*side, double weight) {
  std::vector<double> totals_s = wall_seconds_by_node(result);
  if (totals_s.empty()) return;
  const CallTree& tree = result.samples.tree;
  const std::vector<CallTree::Node>& nodes = tree.nodes();
  for (size_t node = nodes.size(); node-- > 1;) totals_s[nodes[node].parent] += totals_s[node];
  this->*side += weight * totals_s[0];
  std::vector<TreeChange*> places(nodes.size(), this);
  for (uint32_t node = 1; node < nodes.size(); ++node) {
    if (totals_s[node] <= 0) continue;
    const std::string name = lasting_name(tree.name_at(node));
    const uint32_t parent = nodes[node].parent;
    // A row of nameless frames in one file is one frame.
    if (parent != 0 && name != tree.name_at(node) && name == lasting_name(tree.name_at(parent))) {
      places[node] = places[parent];
      continue;
    }
    TreeChange* place = places[node] = &places[parent]->children[name];
    place->kind = tree.entry_at(node).kind;
    place->*side += weight * totals_s[node];
  }
}

void TreeChange::add(const TreeChange& other, double TreeChange::*side, double weight) {
  kind = other.kind;
  this->*side += weight * other.after_s;
  for (const auto& [name, child] : other.children) children[name].add(child, side, weight);
}

std::vector<ChangedPath> changed_paths(const TreeChange& root, double least_s) {
  std::vector<ChangedPath> paths;
  std::vector<std::string> frames;
  for (const double sign : {1, -1}) collect(root, sign, least_s, frames, paths);
  std::ranges::stable_sort(paths, std::greater(),
                           [](const ChangedPath& path) { return std::abs(path.change_s()); });
  return paths;
}

}  // namespace lagline::analysis
