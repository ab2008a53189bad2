// Pairs up the code of two runs.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/base/statistics.h"
#include "analysis/derived/diff.h"
#include "format/hash.h"

namespace lagline::analysis {
namespace {

/// The names of a piece of code, which outlast a rebuild, and a hash of its addresses.
using CodeKey = std::pair<std::vector<std::string>, uint64_t>;

uint64_t hash_addresses(const Site& site, uint64_t hash) {
  for (const Frame& frame : site.path) hash = format::mix(hash, frame.offset);
  return hash;
}

CodeKey code_key(Change::Kind kind, const Where& where, uint64_t addresses) {
  const std::string function = lasting_name(where.function);
  return {{std::to_string(kind), function, where.label, where.call, where.after, where.before},
          addresses};
}

void add_side(Change::Side& sum, const Change::Side& part) {
  sum.count += part.count;
  sum.time_s += part.time_s;
  sum.preempted_s += part.preempted_s;
  sum.variance_s2 += part.variance_s2;
}

/// By function: the share of its threads' time that was wall time of their rank.
std::map<std::string, double> wall_shares(const Result& result) {
  const std::vector<double> wall_s = wall_seconds_by_node(result);
  const CallTree& tree = result.samples.tree;
  std::map<std::string, std::pair<double, double>> sums_s;
  for (uint32_t node = 1; node < wall_s.size(); ++node) {
    auto& [of_wall_s, of_threads_s] = sums_s[tree.name_at(node)];
    of_wall_s += wall_s[node] * result.ranks_per_launch();
    of_threads_s += tree.nodes()[node].self_s;
  }
  std::map<std::string, double> shares;
  for (const auto& [name, sum_s] : sums_s) {
    if (sum_s.second > 0) shares[name] = sum_s.first / sum_s.second;
  }
  return shares;
}

/// `ranks` are those of all runs of its side.
void add_functions(const Result& result, double ranks, Change::Side Change::*side,
                   std::map<CodeKey, Change>& code) {
  const std::map<std::string, double> shares = wall_shares(result);
  const double usual_share = std::min(
      1.0, ratio(result.time.compute_s + result.time.sync_s, result.samples.between_calls_s));
  for (const HotFunction& function : result.samples.functions) {
    if (function.samples == 0) continue;
    const Frame& frame = function.frame;
    const Where where{.function = frame.function, .file = frame.file, .line = frame.line};
    const bool is_named = lasting_name(frame.function) == frame.function;
    Change& change = code[code_key(Change::function, where, is_named ? 0 : frame.offset)];
    change.kind = Change::function;
    change.where = where;
    // A count varies by its square root. The few more stand for what a small count may have missed.
    constexpr double kUnseenSamples = 3;
    const auto share = shares.find(frame.function);
    const double time_s =
        function.time_s / ranks * (share != shares.end() ? share->second : usual_share);
    const double sample_s = ratio(time_s, function.samples);
    add_side(change.*side,
             {.count = function.samples / ranks,
              .time_s = time_s,
              .variance_s2 = sample_s * sample_s * (function.samples + kUnseenSamples)});
  }
}

void add_code(const Result& result, double ranks, Change::Side Change::*side,
              const std::set<std::string>& untimed, std::map<CodeKey, Change>& code) {
  const auto add = [&](Change::Kind kind, const Where& where, uint64_t addresses,
                       const Fragments& fragments) {
    Change& change = code[code_key(kind, where, addresses)];
    change.kind = kind;
    change.where = where;
    const double deviation_s = fragments.deviation_s().value_or(0) / ranks;
    add_side(change.*side,
             {fragments.count / ranks, fragments.time_s / ranks, fragments.preempted_s / ranks,
              fragments.count * deviation_s * deviation_s});
    return &change;
  };
  for (const Site& site : result.sites) {
    if (site.role == Role::region || site.role == Role::kernel) continue;
    Where where = place_of_call(site);
    where.call = site.name;
    where.stack.clear();
    add(Change::call, where, hash_addresses(site, 1), site.calls)->is_count_the_programs |=
        site.bytes > 0 || (site.role == Role::collective && is_between_ranks(site.domain));
  }
  for (const Edge& edge : result.edges) {
    const uint64_t from = hash_addresses(result.sites[edge.from], 1);
    add(Change::edge, edge.where, hash_addresses(result.sites[edge.to], from), edge.gaps);
  }
  for (const Call& call : result.calls) {
    if (call.role != Role::kernel || untimed.contains(call.name)) continue;
    add(Change::kernel, {.label = call.name}, 1, {.count = call.count, .time_s = call.time_s});
  }
}

}  // namespace

double Change::uncertainty_s() const {
  return std::hypot(2 * std::sqrt(before.variance_s2 + after.variance_s2),
                    kRunToRunShare * std::min(before.time_s, after.time_s));
}

std::vector<Change> match_code(std::span<const AnalysedRun> before,
                               std::span<const AnalysedRun> after) {
  std::map<CodeKey, Change> code;
  // A kernel that either run did not time cannot be compared, and must not seem new or gone.
  std::set<std::string> untimed;
  bool has_functions = true;
  const std::array sides = {std::pair(before, &Change::before), std::pair(after, &Change::after)};
  for (const auto& [runs, side] : sides) {
    for (const auto& [run, result] : runs) {
      has_functions = has_functions && !result.samples.functions.empty();
      for (const Call& call : result.calls) {
        if (call.role == Role::kernel && !call.has_time()) untimed.insert(call.name);
      }
    }
  }
  for (const auto& [runs, side] : sides) {
    for (const auto& [run, result] : runs) {
      const double ranks = result.ranks_per_launch() * runs.size();
      add_code(result, ranks, side, untimed, code);
      if (has_functions) add_functions(result, ranks, side, code);
    }
  }

  // Code at the same addresses in both runs stays apart. The rest is pooled by its names.
  std::vector<Change> changes;
  std::map<std::vector<std::string>, Change> pools;
  std::map<std::vector<std::string>, double> longest_s;
  for (const auto& [key, change] : code) {
    if (change.before.count > 0 && change.after.count > 0) {
      changes.push_back(change);
      continue;
    }
    Change& pool = pools.try_emplace(key.first, Change{change.kind, change.where}).first->second;
    pool.is_count_the_programs |= change.is_count_the_programs;
    add_side(pool.before, change.before);
    add_side(pool.after, change.after);
    if (change.after.time_s <= longest_s[key.first]) continue;
    longest_s[key.first] = change.after.time_s;
    pool.where = change.where;
  }
  for (auto& [names, pool] : pools) {
    // The sum of a stripped file's functions must not stand under the address of one of them.
    if (pool.kind == Change::function) pool.where.function = lasting_name(pool.where.function);
    changes.push_back(pool);
  }
  std::stable_sort(changes.begin(), changes.end(), [](const Change& a, const Change& b) {
    return std::abs(a.change_s()) > std::abs(b.change_s());
  });
  return changes;
}

}  // namespace lagline::analysis
