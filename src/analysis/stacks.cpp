#include "analysis/stacks.h"

#include <algorithm>
#include <map>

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

}  // namespace

std::vector<Stack> stacks_of(const Result& result) {
  const Roots roots(result.sites);
  std::map<std::pair<Names, bool>, double> times_s;
  for (const Site& site : result.sites) {
    Names names = roots.complete(outermost_first(site.path));
    names.push_back(site.name);
    times_s[{names, true}] += site.calls.time_s;
  }
  for (const Edge& edge : result.edges) {
    Names names = roots.complete(path_of_edge(edge, result));
    if (!edge.where.label.empty()) names.push_back(edge.where.label);
    if (names.empty()) names.emplace_back("(computation)");
    times_s[{names, false}] += edge.gaps.time_s;
  }
  std::vector<Stack> stacks;
  for (const auto& [key, time_s] : times_s) {
    if (time_s > 0) stacks.push_back({key.first, key.second, time_s});
  }
  return stacks;
}

}  // namespace lagline::analysis
