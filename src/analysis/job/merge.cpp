#include "analysis/job/merge.h"

#include <fmt/format.h>

#include <set>
#include <tuple>
#include <utility>

#include "analysis/base/statistics.h"
#include "analysis/base/wording.h"

namespace lagline::analysis {
namespace {

void add_rank(RankSpread& spread, int rank, double time_s) {
  if (spread.ranks++ == 0 || time_s > spread.max_s) {
    spread.max_rank = rank;
    spread.max_s = time_s;
  }
}

template <class Item>
std::vector<uint64_t> keys_by_time(const std::map<uint64_t, Item>& items, Fragments Item::*part) {
  std::vector<std::pair<double, uint64_t>> order;
  order.reserve(items.size());
  for (const auto& [key, item] : items) order.emplace_back(-(item.*part).time_s, key);
  std::sort(order.begin(), order.end());
  std::vector<uint64_t> keys;
  keys.reserve(order.size());
  for (const auto& [time_s, key] : order) keys.push_back(key);
  return keys;
}

template <class Item>
void move_rows(std::vector<Item>& from, int Item::*rank_field, int rank, std::vector<Item>& to) {
  for (Item& item : std::exchange(from, {})) {
    item.*rank_field = rank;
    to.push_back(std::move(item));
  }
}

/// Sorts by `key`, and folds rows with equal keys into the first of them.
template <class Item>
void fold_rows(std::vector<Item>& rows, auto key, auto fold) {
  std::stable_sort(rows.begin(), rows.end(),
                   [&](const Item& a, const Item& b) { return key(a) < key(b); });
  std::vector<Item> folded;
  folded.reserve(rows.size());
  for (Item& row : rows) {
    if (!folded.empty() && key(folded.back()) == key(row)) {
      fold(folded.back(), row);
    } else {
      folded.push_back(std::move(row));
    }
  }
  rows = std::move(folded);
}

/// With MPI-IO, in which ranks wait for each other too.
double time_in_communication_s(const Process& process) {
  double files_s = 0;
  for (const Call& call : process.calls)
    files_s += call.domain == Domain::mpi && call.role == Role::io ? call.time_s : 0;
  return process.rank.time.communication_s + std::min(files_s, process.rank.time.io_s);
}

/// Useful time is all time outside communication. Steps follow each other, so their times add.
std::optional<Efficiency> efficiency_of(const std::vector<Process>& ranks) {
  double mean_useful_s = 0, most_useful_s = 0, runtime_s = 0;
  for (auto rank = ranks.begin(); rank != ranks.end();) {
    double sum_s = 0, most_s = 0, longest_s = 0, count = 0;
    for (const int step = rank->rank.step; rank != ranks.end() && rank->rank.step == step; ++rank) {
      const double all_s = rank->rank.time.total_s() - rank->rank.time.setup_s;
      const double useful_s = all_s - time_in_communication_s(*rank);
      sum_s += useful_s;
      most_s = std::max(most_s, useful_s);
      longest_s = std::max(longest_s, all_s);
      ++count;
    }
    mean_useful_s += sum_s / count;
    most_useful_s += most_s;
    runtime_s += longest_s;
  }
  if (most_useful_s <= 0) return std::nullopt;
  return Efficiency{mean_useful_s / runtime_s, mean_useful_s / most_useful_s,
                    most_useful_s / runtime_s};
}

/// A source is active if it is on any rank. A reason that only some ranks give names them.
void merge_sources(const std::vector<Process>& ranks, Result& result) {
  struct Seen {
    bool active = false;
    std::map<std::string, std::set<int>> reasons;
  };
  std::map<std::string, Seen> sources;
  std::set<int> all;
  for (const Process& process : ranks) {
    all.insert(process.rank.rank);
    for (const Source& source : process.sources) {
      Seen& seen = sources[source.name];
      seen.active = seen.active || source.active;
      if (!source.reason.empty()) seen.reasons[source.reason].insert(process.rank.rank);
    }
  }
  for (const auto& [name, seen] : sources) {
    constexpr size_t kMostReasons = 4;
    std::vector<std::string> reasons;
    for (const auto& [reason, givers] : seen.reasons) {
      if (reasons.size() == kMostReasons) break;
      reasons.push_back(givers == all ? reason
                                      : ranks_text({givers.begin(), givers.end()}) + ": " + reason);
    }
    result.sources.push_back({name, seen.active, fmt::format("{}", fmt::join(reasons, "; "))});
  }
}

void merge_notes(const std::vector<Process>& ranks, Result& result) {
  std::map<std::string, std::set<int>> notes;
  for (const Process& process : ranks) {
    for (const std::string& note : process.notes) notes[note].insert(process.rank.rank);
  }
  for (const auto& [note, givers] : notes) {
    result.notes.push_back(ranks_text({givers.begin(), givers.end()}) + ": " + note);
  }
}

}  // namespace

SiteIndex merge_graph(const std::vector<Process>& ranks, Places& places, Result& result) {
  std::map<uint64_t, Site> sites;
  std::map<uint64_t, Edge> edges;
  std::map<uint64_t, const EdgeTotal*> ends;
  const auto site_at = [&](uint64_t key) -> Site& {
    const auto [slot, is_new] = sites.try_emplace(key);
    if (is_new) slot->second = places.site(key);
    return slot->second;
  };
  for (const Process& process : ranks) {
    for (const SiteTotal& total : process.sites) {
      Site& site = site_at(total.site);
      site.calls.add(total.calls);
      site.bytes += total.bytes;
      add_rank(site.spread, process.rank.rank, total.calls.time_s);
    }
    for (const EdgeTotal& total : process.edges) {
      Edge& edge = edges[total.place];
      if (edge.spread.ranks == 0) {
        ends[total.place] = &total;
        site_at(total.from_site);
      }
      edge.gaps.add(total.gaps);
      add_rank(edge.spread, process.rank.rank, total.gaps.time_s);
    }
  }
  std::map<uint64_t, double> counts;
  for (const auto& [key, edge] : edges) counts[key] = ratio(edge.gaps.count, edge.spread.ranks);
  places.settle_edges(counts);

  SiteIndex index;
  for (const uint64_t key : keys_by_time(sites, &Site::calls)) {
    index[key] = result.sites.size();
    result.sites.push_back(std::move(sites[key]));
  }
  for (const uint64_t key : keys_by_time(edges, &Edge::gaps)) {
    Edge& edge = result.edges.emplace_back(std::move(edges[key]));
    edge.where = places.where(key);
    edge.from = index[ends[key]->from_site];
    edge.to = index[ends[key]->site];
  }
  return index;
}

void merge_tables(std::vector<Process>& ranks, Result& result) {
  double stepped_s = 0;
  double trusted_s = 0;
  for (Process& process : ranks) {
    const Rank& rank = result.ranks.emplace_back(process.rank);
    move_rows(process.messages, &Message::from, rank.rank, result.messages);
    for (Thread& thread : process.threads) thread.step = rank.step;
    move_rows(process.threads, &Thread::rank, rank.rank, result.threads);
    move_rows(process.counters, &Counter::rank, rank.rank, result.counters);
    result.time.compute_s += rank.time.compute_s;
    result.time.asleep_s += rank.time.asleep_s;
    result.time.communication_s += rank.time.communication_s;
    result.time.sync_s += rank.time.sync_s;
    result.time.io_s += rank.time.io_s;
    result.time.setup_s += rank.time.setup_s;
    result.time.gpu_calls_s += rank.time.gpu_calls_s;
    result.running = result.running || rank.running;
    result.traced = result.traced || process.traced;
    stepped_s += process.stepped_s;
    trusted_s += process.trusted_s;
  }
  if (stepped_s > 0) result.coverage = trusted_s / stepped_s;
  result.efficiency = efficiency_of(ranks);
  merge_sources(ranks, result);
  merge_notes(ranks, result);
}

void publish_ranks(std::vector<Process>& ranks, Result& result) {
  for (size_t i = 0; i < ranks.size(); ++i) {
    move_rows(ranks[i].calls, &Call::rank, ranks[i].rank.rank, result.calls);
    for (const auto& extension : ranks[i].extensions) extension->publish(result.ranks[i], result);
  }
}

void settle_tables(Result& result) {
  fold_rows(
      result.calls, [](const Call& call) { return std::tie(call.rank, call.domain, call.name); },
      [](Call& sum, const Call& call) { sum.add(call); });
  fold_rows(
      result.messages, [](const Message& message) { return std::pair(message.from, message.to); },
      [](Message& sum, const Message& message) {
        sum.count += message.count;
        sum.bytes += message.bytes;
      });
  fold_rows(
      result.counters, [](const Counter& c) { return std::tie(c.rank, c.device, c.name); },
      [](Counter& sum, const Counter& counter) { sum.value += counter.value; });

  std::set<Domain> called;
  for (const Call& call : result.calls) called.insert(call.domain);
  for (size_t domain = 0; domain < std::size(format::kDomainNames); ++domain) {
    const std::string name(format::kDomainNames[domain]);
    const auto named = [&](const Source& source) { return source.name == name; };
    if (std::any_of(result.sources.begin(), result.sources.end(), named)) continue;
    const bool active = called.contains(static_cast<Domain>(domain));
    result.sources.push_back({name, active, active ? "" : std::string(kNoCallSeen)});
  }
  fold_rows(
      result.sources, [](const Source& source) { return source.name; },
      [](Source& kept, const Source& source) {
        kept.active = kept.active || source.active;
        if (source.reason.empty() || kept.reason.find(source.reason) != std::string::npos) return;
        kept.reason += (kept.reason.empty() ? "" : "; ") + source.reason;
      });
  std::stable_sort(result.findings.begin(), result.findings.end(),
                   [](const Finding& a, const Finding& b) { return a.lost_s > b.lost_s; });
}

}  // namespace lagline::analysis
