#include "analysis/domains/samples/edge_functions.h"

#include <algorithm>

namespace lagline::analysis {
namespace {

/// The function that `caller` has called in a stack, or else the innermost.
std::string callee_of(const std::string& caller, const std::vector<Frame>& stack) {
  if (stack.empty()) return "";
  const auto found = std::ranges::find(stack, caller, &Frame::function);
  return found == stack.begin() || found == stack.end() ? stack[0].name() : (found - 1)->name();
}

}  // namespace

void name_edges_by_samples(Result& result) {
  constexpr double kMost = 0.5, kNearlyAll = 0.8;
  constexpr size_t kLeastSamples = 3;
  struct Tally {
    std::map<uint32_t, double> nodes_s;
    size_t samples = 0;
  };
  // A sample knows only the call before it.
  std::map<uint64_t, Tally> after_site;
  for (const RankSamples& rank : result.samples.ranks) {
    for (const KeptSample& sample : rank.kept) {
      if (sample.in_call || sample.call == 0) continue;
      Tally& tally = after_site[rank.calls[sample.call].site];
      tally.nodes_s[sample.node] += sample.weight_s;
      ++tally.samples;
    }
  }
  std::vector<double> gaps_s(result.sites.size());
  for (const Edge& edge : result.edges) gaps_s[edge.from] += edge.gaps.time_s;
  for (Edge& edge : result.edges) {
    const Tally& tally = after_site[result.sites[edge.from].key];
    if (tally.samples < kLeastSamples || edge.gaps.time_s < kNearlyAll * gaps_s[edge.from])
      continue;
    std::map<std::string, double> callees_s;
    double all_s = 0;
    for (const auto& [node, time_s] : tally.nodes_s) {
      callees_s[callee_of(edge.where.function, result.samples.tree.stack_at(node))] += time_s;
      all_s += time_s;
    }
    for (const auto& [name, time_s] : callees_s) {
      if (time_s > kMost * all_s && name != edge.where.function) edge.mostly_in = name;
    }
  }
}

}  // namespace lagline::analysis
