#include "analysis/derived/stacks.h"

#include <algorithm>
#include <map>

#include "analysis/domains/samples/branches.h"

namespace lagline::analysis {
namespace {

using Names = std::vector<std::string>;

Names outermost_first(const std::vector<Frame>& path) {
  Names names;
  if (!path.empty() && !is_whole_path(path)) names.emplace_back(kUnknownCallers);
  for (size_t i = path.size(); i-- > 0;) names.push_back(path[i].name());
  return names;
}

/// The path down to the function that was active at both ends of the edge.
Names path_of_edge(const Edge& edge, const Result& result) {
  for (const size_t site : {edge.to, edge.from}) {
    Names names = outermost_first(result.sites[site].path);
    const auto innermost = std::find(names.rbegin(), names.rend(), edge.where.function);
    if (innermost == names.rend()) continue;
    names.erase(innermost.base(), names.end());
    return names;
  }
  return {};
}

void add_stacks(const Branch& branch, double least_s, Names& path, std::vector<Stack>& stacks) {
  double own_s = branch.self_s;
  for (const Branch& child : branch.children) own_s += child.total_s < least_s ? child.total_s : 0;
  if (own_s > 0 && !path.empty()) stacks.push_back({path, branch.kind, own_s});
  for (const Branch& child : branch.children) {
    if (child.total_s < least_s) break;
    path.push_back(child.frame.function);
    add_stacks(child, least_s, path, stacks);
    path.pop_back();
  }
}

}  // namespace

std::vector<Stack> sampled_stacks(const Result& result, bool with_idle_threads,
                                  double least_share) {
  std::vector<Stack> stacks;
  if (!result.samples.has_stacks) return stacks;
  const Branch root = callees_of_all(
      result.samples.tree, with_idle_threads ? Sampled::all_threads : Sampled::busy_threads);
  Names path;
  add_stacks(root, least_share * root.total_s, path, stacks);
  std::ranges::stable_sort(stacks, {}, &Stack::frames);
  return stacks;
}

std::vector<Stack> call_paths(const Result& result) {
  std::map<std::pair<Names, FrameKind>, double> times_s;
  for (const Site& site : result.sites) {
    Names names = outermost_first(site.path);
    names.push_back(site.name);
    times_s[{names, FrameKind::call}] += site.calls.time_s;
  }
  for (const Edge& edge : result.edges) {
    Names names = path_of_edge(edge, result);
    if (!edge.where.label.empty()) names.push_back(edge.where.label);
    if (names.empty()) names.emplace_back("(computation)");
    times_s[{names, FrameKind::code}] += edge.gaps.time_s;
  }
  std::vector<Stack> stacks;
  for (const auto& [key, time_s] : times_s) {
    if (time_s > 0) stacks.push_back({key.first, key.second, time_s});
  }
  return stacks;
}

std::vector<Stack> stacks_of(const Result& result, bool with_idle_threads) {
  constexpr uint64_t kFewestSamples = 10;
  const bool is_sampled = result.samples.has_stacks &&
                          (result.samples.samples >= kFewestSamples || result.sites.empty());
  return is_sampled ? sampled_stacks(result, with_idle_threads) : call_paths(result);
}

}  // namespace lagline::analysis
