#include "analysis/derived/stages.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace lagline::analysis {
namespace {

struct Lifetime {
  double start_s = INFINITY;
  double end_s = -INFINITY;

  double overlap_s(const Lifetime& other) const {
    return std::min(end_s, other.end_s) - std::max(start_s, other.start_s);
  }
};

/// Those that last longest together without overlapping.
std::vector<Lifetime> longest_chain(std::vector<Lifetime> all) {
  // Starts are known to a clock tick, and hosts' clocks differ.
  constexpr double kSlackShare = 0.1;
  std::ranges::sort(all, {}, &Lifetime::end_s);
  const auto count_before = [&](size_t i) -> size_t {
    const double start_s = std::lerp(all[i].start_s, all[i].end_s, kSlackShare);
    return std::ranges::upper_bound(all.begin(), all.begin() + i, start_s, {}, &Lifetime::end_s) -
           all.begin();
  };
  // Of the first so many.
  std::vector<double> longest_s(all.size() + 1);
  for (size_t i = 0; i < all.size(); ++i) {
    const size_t before = count_before(i);
    const double start_s = std::max(all[i].start_s, before > 0 ? all[before - 1].end_s : -INFINITY);
    longest_s[i + 1] = std::max(longest_s[i], longest_s[before] + all[i].end_s - start_s);
  }
  std::vector<Lifetime> chain;
  for (size_t count = all.size(); count-- > 0;) {
    if (count > 0 && longest_s[count + 1] == longest_s[count]) continue;
    chain.push_back(all[count]);
    count = count_before(count);
  }
  return chain;
}

}  // namespace

std::vector<size_t> stages_of(const Result& result) {
  const auto part_of = [&](const Rank& rank) {
    return result.has_launcher ? rank.step : rank.rank;
  };
  std::map<int, Lifetime> parts;
  for (const Rank& rank : result.ranks) {
    Lifetime& part = parts[part_of(rank)];
    part = {std::min(part.start_s, rank.start_s), std::max(part.end_s, rank.start_s + rank.wall_s)};
  }
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(parts.size());
  for (const auto& [number, part] : parts) lifetimes.push_back(part);
  const std::vector<Lifetime> chain = longest_chain(std::move(lifetimes));
  std::vector<size_t> stages;
  for (const Rank& rank : result.ranks) {
    const Lifetime& part = parts[part_of(rank)];
    const auto overlap_s = [&](const Lifetime& stage) { return stage.overlap_s(part); };
    stages.push_back(std::ranges::max_element(chain, {}, overlap_s) - chain.begin());
  }
  return stages;
}

}  // namespace lagline::analysis
