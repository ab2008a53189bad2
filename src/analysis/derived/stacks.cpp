#include "analysis/derived/stacks.h"

#include <algorithm>
#include <map>

#include "analysis/base/statistics.h"

namespace lagline::analysis {
namespace {

using Names = std::vector<std::string>;

Names outermost_first(const std::vector<Frame>& path) {
  Names names;
  for (size_t i = path.size(); i-- > 0;) names.push_back(path[i].name());
  return names;
}

/// Recorded paths are cut at their outer ends. Gives a path the callers that a whole one shows.
class Roots {
 public:
  explicit Roots(const std::vector<Site>& sites) {
    for (const Site& site : sites) {
      const Names names = outermost_first(site.path);
      for (size_t i = 1; i < names.size(); ++i) {
        if (names[i] == names[i - 1]) continue;
        const auto [slot, is_new] = callers_.try_emplace(names[i], names[i - 1]);
        // A function with several callers is left as a root: the path would be a guess.
        if (!is_new && slot->second != names[i - 1]) slot->second.clear();
      }
    }
  }

  Names complete(Names names) const {
    while (!names.empty()) {
      const auto caller = callers_.find(names.front());
      if (caller == callers_.end() || caller->second.empty() ||
          std::count(names.begin(), names.end(), caller->second) > 0) {
        break;
      }
      names.insert(names.begin(), caller->second);
    }
    return names;
  }

 private:
  std::map<std::string, std::string> callers_;
};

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

using Leaves = std::vector<std::pair<std::string_view, double>>;

/// By the key of a site: each function's share of the computation that follows it. A sample tells
/// only of the call before it, so all edges from one site get the same mix.
std::map<uint64_t, Leaves> sampled_shares(const Result& result) {
  std::map<uint64_t, double> gaps_s;
  for (const Edge& edge : result.edges) gaps_s[result.sites[edge.from].key] += edge.gaps.time_s;
  std::map<uint64_t, Leaves> shares;
  for (const HotFunction& function : result.samples.functions) {
    for (const auto& [site, time_s] : function.after_s) {
      shares[site].emplace_back(function.frame.function, time_s);
    }
  }
  for (auto& [site, leaves] : shares) {
    double sampled_s = 0;
    for (const auto& leaf : leaves) sampled_s += leaf.second;
    for (auto& leaf : leaves) leaf.second = ratio(leaf.second, std::max(sampled_s, gaps_s[site]));
  }
  return shares;
}

}  // namespace

std::vector<Stack> stacks_of(const Result& result) {
  enum Leaf { code, call, sampled };
  const Roots roots(result.sites);
  std::map<std::pair<Names, Leaf>, double> times_s;
  for (const Site& site : result.sites) {
    Names names = roots.complete(outermost_first(site.path));
    names.push_back(site.name);
    times_s[{names, call}] += site.calls.time_s;
  }
  std::map<uint64_t, Leaves> shares = sampled_shares(result);
  for (const Edge& edge : result.edges) {
    Names names = roots.complete(path_of_edge(edge, result));
    if (!edge.where.label.empty()) names.push_back(edge.where.label);
    if (names.empty()) names.emplace_back("(computation)");
    double rest_s = edge.gaps.time_s;
    for (const auto& [function, share] : shares[result.sites[edge.from].key]) {
      if (std::count(names.begin(), names.end(), function) > 0) continue;
      Names longer = names;
      longer.emplace_back(function);
      times_s[{std::move(longer), sampled}] += share * edge.gaps.time_s;
      rest_s -= share * edge.gaps.time_s;
    }
    times_s[{names, code}] += rest_s;
  }
  std::vector<Stack> stacks;
  for (const auto& [key, time_s] : times_s) {
    if (time_s > 0)
      stacks.push_back({key.first, key.second == call, time_s, key.second == sampled});
  }
  return stacks;
}

}  // namespace lagline::analysis
