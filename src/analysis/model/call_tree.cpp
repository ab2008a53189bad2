#include "analysis/model/call_tree.h"

#include <fmt/format.h>

#include <algorithm>

namespace lagline::analysis {

uint32_t CallTree::add_text(std::string_view text) {
  if (text.empty()) return 0;
  if (const auto known = text_ids_.find(text); known != text_ids_.end()) return known->second;
  texts_.emplace_back(text);
  return text_ids_[texts_.back()] = texts_.size() - 1;
}

uint32_t CallTree::add_entry(const Entry& entry) {
  const auto [known, is_new] = entry_ids_.try_emplace(entry, entries_.size());
  if (is_new) entries_.push_back(entry);
  return known->second;
}

uint32_t CallTree::add_entry(const Frame& frame, FrameKind kind) {
  return add_entry(
      {add_text(frame.function), add_text(frame.file), add_text(frame.module), frame.line, kind});
}

uint32_t CallTree::add_remark(std::string_view name) { return add_entry({add_text(name)}); }

uint32_t CallTree::add_child(uint32_t parent, uint32_t entry) {
  const auto [known, is_new] = children_.try_emplace(uint64_t{parent} << 32 | entry, nodes_.size());
  if (is_new) nodes_.push_back({parent, entry});
  return known->second;
}

uint32_t CallTree::add_state(uint32_t node, SampleState state) {
  if (state == SampleState::running) return node;
  uint32_t& entry = state_entries_[static_cast<size_t>(state)];
  if (entry == 0) {
    const std::string name = fmt::format("({}{})", is_asleep(state) ? "asleep: " : "",
                                         kSampleStateNames[static_cast<size_t>(state)]);
    entry = add_entry({.function = add_text(name), .kind = FrameKind::state, .state = state});
  }
  return add_child(node, entry);
}

std::vector<Frame> CallTree::stack_at(uint32_t node) const {
  std::vector<Frame> stack;
  for (; node != 0; node = nodes_[node].parent) {
    if (entry_at(node).kind != FrameKind::state) stack.push_back(frame_of(entry_at(node)));
  }
  return stack;
}

void CallTree::add_time(uint32_t node, double self_s, double main_s) {
  nodes_[node].self_s += self_s;
  nodes_[node].main_s += main_s;
}

std::vector<uint32_t> CallTree::add(const CallTree& other, double least_with_line_s,
                                    double least_s) {
  const std::vector<double> totals = other.totals_s();
  std::vector<uint32_t> places(other.nodes_.size());
  std::vector<uint32_t> texts(other.texts_.size());
  const auto own_text = [&](uint32_t id) {
    return texts[id] != 0 ? texts[id] : texts[id] = add_text(other.texts_[id]);
  };
  for (uint32_t id = 1; id < other.nodes_.size(); ++id) {
    const Node& node = other.nodes_[id];
    const Entry& entry = other.entries_[node.entry];
    const uint32_t parent = places[node.parent];
    // The outermost remarks decide what the stacks below them count for.
    const bool is_rare = totals[id] < least_s && (node.parent != 0 || entry.module != 0);
    if (totals[id] <= 0) {
      places[id] = parent;
    } else if (entry.kind == FrameKind::state) {
      places[id] = add_state(parent, entry.state);
    } else if (is_rare) {
      const bool is_joined = name_at(parent) == kOtherFrames;
      places[id] = is_joined ? parent : add_child(parent, add_remark(kOtherFrames));
    } else {
      const uint32_t line = totals[id] < least_with_line_s ? 0 : entry.line;
      places[id] = add_child(parent, add_entry({own_text(entry.function), own_text(entry.file),
                                                own_text(entry.module), line, entry.kind}));
    }
    add_time(places[id], node.self_s, node.main_s);
  }
  return places;
}

/// Of the node that has `rank` larger ones; 0 if there are too few.
double CallTree::total_at_rank_s(size_t rank) const {
  std::vector<double> totals = totals_s();
  if (rank >= totals.size()) return 0;
  std::ranges::nth_element(totals, totals.begin() + rank, std::greater());
  // Those that equal it are many where each has one sample.
  return totals[rank] * (1 + 1e-6);
}

std::vector<uint32_t> CallTree::prune(size_t most_nodes) {
  CallTree coarse;
  std::vector<uint32_t> places =
      coarse.add(*this, nodes_.size() > most_nodes ? total_at_rank_s(most_nodes / 2) : 0, 0);
  *this = {};
  const std::vector<uint32_t> last = add(coarse, 0, coarse.total_at_rank_s(most_nodes));
  for (uint32_t& place : places) place = last[place];
  return places;
}

Frame CallTree::frame_of(const Entry& entry) const {
  return {texts_[entry.function], texts_[entry.file], entry.line, texts_[entry.module]};
}

std::vector<double> CallTree::totals_s() const {
  std::vector<double> totals(nodes_.size());
  for (size_t id = nodes_.size(); id-- > 1;) {
    totals[id] += nodes_[id].self_s;
    totals[nodes_[id].parent] += totals[id];
  }
  return totals;
}

std::vector<bool> CallTree::idle_nodes() const {
  std::vector<bool> idle(nodes_.size());
  for (uint32_t id = 1; id < nodes_.size(); ++id) {
    idle[id] = idle[nodes_[id].parent] ||
               (entry_at(id).kind == FrameKind::remark && name_at(id) == kIdleThreads);
  }
  return idle;
}

}  // namespace lagline::analysis
