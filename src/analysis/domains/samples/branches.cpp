#include "analysis/domains/samples/branches.h"

#include <algorithm>
#include <functional>

namespace lagline::analysis {
namespace {

/// Merges paths by function.
class BranchBuilder {
 public:
  explicit BranchBuilder(const CallTree& tree) : tree_(tree) {}

  /// Returns the branch for a node's function under another.
  uint32_t child(uint32_t parent, uint32_t node) {
    const auto [known, is_new] =
        drafts_[parent].children.try_emplace(tree_.entry_at(node).function_key(), drafts_.size());
    const uint32_t id = known->second;
    if (is_new) drafts_.emplace_back();
    return id;
  }
  void add_line(uint32_t branch, uint32_t node, double time_s) {
    drafts_[branch].entries_s[tree_.nodes()[node].entry] += time_s;
  }
  void add_self(uint32_t branch, uint32_t node, double time_s) {
    drafts_[branch].self_s += time_s;
    if (is_asleep(tree_.entry_at(node).state)) drafts_[branch].asleep_s += time_s;
  }

  Branch take(uint32_t id = 0) const {
    const Draft& draft = drafts_[id];
    Branch branch{.total_s = draft.self_s, .self_s = draft.self_s, .asleep_s = draft.asleep_s};
    if (!draft.entries_s.empty()) {
      const auto time_of = [](const auto& entry) { return entry.second; };
      const CallTree::Entry& entry =
          tree_.entry(std::ranges::max_element(draft.entries_s, {}, time_of)->first);
      branch.frame = tree_.frame_of(entry);
      branch.kind = entry.kind;
      branch.relevance = relevance_of(tree_, entry);
    }
    for (const auto& [function, child_id] : draft.children) {
      const Branch& added = branch.children.emplace_back(take(child_id));
      branch.total_s += added.total_s;
      branch.asleep_s += added.asleep_s;
    }
    std::ranges::stable_sort(branch.children, std::greater(), &Branch::total_s);
    return branch;
  }

 private:
  struct Draft {
    std::map<uint64_t, uint32_t> children;
    std::map<uint32_t, double> entries_s;
    double self_s = 0;
    double asleep_s = 0;
  };

  const CallTree& tree_;
  std::vector<Draft> drafts_{1};
};

/// By node.
std::vector<double> own_times_s(const CallTree& tree, Sampled whose) {
  const std::vector<bool> idle = tree.idle_nodes();
  std::vector<double> times_s(idle.size());
  for (uint32_t id = 1; id < idle.size(); ++id) {
    if ((idle[id] && whose != Sampled::all_threads) ||
        (whose == Sampled::work && waits_for_thread(tree.entry_at(id).state))) {
      continue;
    }
    times_s[id] =
        whose == Sampled::main_threads ? tree.nodes()[id].main_s : tree.nodes()[id].self_s;
    if (whose == Sampled::work && tree.entry_at(id).state == SampleState::timer)
      times_s[id] -= tree.nodes()[id].main_s;
  }
  return times_s;
}

/// By entry.
std::vector<bool> entries_named(const CallTree& tree, std::string_view name) {
  const std::string scoped[] = {"::" + std::string(name), "." + std::string(name)};
  const std::function<bool(std::string_view)> tests[] = {
      [&](std::string_view function) { return function == name; },
      [&](std::string_view function) {
        return function.ends_with(scoped[0]) || function.ends_with(scoped[1]);
      },
      [&](std::string_view function) { return function.find(name) != function.npos; }};
  std::vector<bool> named(tree.entry_count());
  for (const auto& matches : tests) {
    for (uint32_t id = 1; id < named.size(); ++id) {
      named[id] = matches(tree.text(tree.entry(id).function));
    }
    if (std::find(named.begin(), named.end(), true) != named.end()) break;
  }
  return named;
}

}  // namespace

Branch callees_of_all(const CallTree& tree, Sampled whose) {
  const std::vector<double> own_s = own_times_s(tree, whose);
  std::vector<double> totals_s = own_s;
  for (size_t id = own_s.size(); id-- > 1;) totals_s[tree.nodes()[id].parent] += totals_s[id];
  BranchBuilder builder(tree);
  std::vector<uint32_t> branches(own_s.size());
  for (uint32_t id = 1; id < own_s.size(); ++id) {
    if (totals_s[id] <= 0) continue;
    branches[id] = builder.child(branches[tree.nodes()[id].parent], id);
    builder.add_line(branches[id], id, totals_s[id]);
    builder.add_self(branches[id], id, own_s[id]);
  }
  return builder.take();
}

Branch callers_of(const CallTree& tree, std::string_view name, Sampled whose) {
  const std::vector<double> own_s = own_times_s(tree, whose);
  const std::vector<bool> named = entries_named(tree, name);
  // By node: the innermost match at or above it, so that a recursion counts once.
  std::vector<uint32_t> matches(own_s.size());
  BranchBuilder builder(tree);
  for (uint32_t id = 1; id < own_s.size(); ++id) {
    const CallTree::Node& node = tree.nodes()[id];
    matches[id] = named[node.entry] ? id : matches[node.parent];
    if (matches[id] == 0 || own_s[id] <= 0) continue;
    uint32_t branch = 0;
    for (uint32_t caller = matches[id]; caller != 0; caller = tree.nodes()[caller].parent) {
      branch = builder.child(branch, caller);
      builder.add_line(branch, caller, own_s[id]);
    }
    builder.add_self(branch, id, own_s[id]);
  }
  return builder.take();
}

}  // namespace lagline::analysis
