#include "analysis/domains/samples/waste/tell.h"

#include <set>

namespace lagline::analysis {

Where place_of(std::span<const Held> held) {
  if (held.empty()) return {};
  std::map<const CallTree*, double> trees;
  for (const Held& each : held) trees[&each.process->tree] += each.sample.weight_s;
  const CallTree& tree = *heaviest(trees);
  std::map<uint32_t, double> stacks;
  for (const Held& each : held) {
    if (&each.process->tree == &tree) stacks[each.sample.node] += each.sample.weight_s;
  }

  const ActingFrames acting(tree);
  std::map<uint64_t, double> functions;
  double all_s = 0;
  for (const auto& [leaf, time_s] : stacks) {
    std::set<uint64_t> once;
    for (const uint32_t node : acting.of(leaf)) once.insert(tree.entry_at(node).function_key());
    for (const uint64_t function : once) functions[function] += time_s;
    all_s += once.empty() ? 0 : time_s;
  }
  // By entry; and for each, by stack.
  std::map<uint32_t, double> lines;
  std::map<uint32_t, std::map<uint32_t, double>> stacks_of_line;
  for (const auto& [leaf, time_s] : stacks) {
    const std::vector<uint32_t> nodes = acting.of(leaf);
    if (nodes.empty()) continue;
    const auto holder = std::ranges::find_if(nodes, [&](uint32_t node) {
      // Before Python 3.12, a comprehension has a frame of its own.
      const std::string& name = tree.name_at(node);
      return functions[tree.entry_at(node).function_key()] >= all_s / 2 &&
             !name.ends_with("comp>") && !name.ends_with("<genexpr>");
    });
    const uint32_t entry = tree.nodes()[holder != nodes.end() ? *holder : nodes[0]].entry;
    lines[entry] += time_s;
    stacks_of_line[entry][leaf] = time_s;
  }
  if (lines.empty()) return {};
  const Frame frame = tree.frame_of(tree.entry(heaviest(lines)));
  return {.function = frame.function,
          .file = frame.file,
          .line = frame.line,
          .stack = tree.stack_at(heaviest(stacks_of_line[heaviest(lines)]))};
}

SeenFrame frame_at(const CallTree& tree, uint32_t node) {
  const CallTree::Entry& entry = tree.entry_at(node);
  return {tree.text(entry.function), tree.text(entry.file), tree.text(entry.module), entry.kind,
          entry.line};
}

std::vector<SeenFrame> stack_of(const Held& held) {
  const CallTree& tree = held.process->tree;
  std::vector<SeenFrame> stack;
  for (uint32_t node = held.sample.node; node != 0; node = tree.nodes()[node].parent) {
    if (tree.entry_at(node).kind != FrameKind::state) stack.push_back(frame_at(tree, node));
  }
  std::ranges::reverse(stack);
  return stack;
}

std::vector<std::pair<std::string, double>> sum_by(
    std::span<const Held> held, const std::function<std::string(const Held&)>& name_of) {
  std::map<std::string, double> sums;
  for (const Held& each : held) sums[name_of(each)] += each.sample.weight_s;
  sums.erase("");
  std::vector<std::pair<std::string, double>> sorted(sums.begin(), sums.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& each) { return each.second; });
  return sorted;
}

std::string library_call(const Held& held) {
  const std::vector<SeenFrame> stack = stack_of(held);
  size_t first = stack.size();
  while (first > 0 && (stack[first - 1].is_libc() || stack[first - 1].module == kOwnModule))
    --first;
  if (first == stack.size()) return "";
  std::string_view name = stack[first].function;
  if (stack[first].kind != FrameKind::call && !has_name(name, stack[first].module)) return "";
  // Debug information gives the names under which the library knows its own functions.
  for (const std::string_view inner : {"__GI_", "___", "__", "_IO_new_", "_IO_", "libc_", "_"}) {
    if (name.starts_with(inner)) name.remove_prefix(inner.size());
  }
  return std::string(name.substr(0, name.find('@')));
}

std::vector<Held> samples_where(const WasteCase& found,
                                const std::function<bool(const Held&)>& test) {
  std::vector<Held> passed;
  for (const SampledProcess& process : found.family) {
    for (const KeptSample& sample : process.samples) {
      if (test({&process, sample})) passed.push_back({&process, sample});
    }
  }
  return passed;
}

std::vector<Held> meanwhile(const WasteCase& found, std::vector<Held> others) {
  std::map<const SampledProcess*, std::multimap<float, const KeptSample*>> by_time;
  for (const Held& each : found.held)
    by_time[each.process].emplace(each.sample.time_s, &each.sample);
  std::erase_if(others, [&](const Held& other) {
    // Half of the time between two samples of a sleeping thread.
    const float reach_s = std::max(0.05F, other.sample.weight_s);
    const auto& own = by_time[other.process];
    return std::none_of(own.lower_bound(other.sample.time_s - reach_s),
                        own.upper_bound(other.sample.time_s + reach_s), [&](const auto& each) {
                          return each.second->thread != other.sample.thread;
                        });
  });
  return others;
}

bool sees_openmp_waits(const Result& result) {
  return std::ranges::any_of(result.sites,
                             [](const Site& site) { return site.domain == Domain::openmp; });
}

std::string amount_text(const WasteCase& found) {
  const double time_s = weight_of(found.held);
  return fmt::format("{}, {} of the run", seconds_text(time_s),
                     percent_text(ratio(time_s, found.result.wall_s)));
}

}  // namespace lagline::analysis
