#include "analysis/derived/overview.h"

#include <algorithm>
#include <map>
#include <set>

namespace lagline::analysis {
namespace {

template <class T>
std::optional<double> mean_of_known(const std::vector<const Rank*>& ranks,
                                    std::optional<T> Rank::*figure) {
  double sum = 0;
  int count = 0;
  for (const Rank* rank : ranks) {
    sum += (rank->*figure).value_or(0);
    count += (rank->*figure).has_value() ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

}  // namespace

std::vector<CallTotal> call_totals(const Result& result) {
  std::map<std::pair<Domain, std::string_view>, size_t> indices;
  std::vector<CallTotal> totals;
  for (const Call& call : result.calls) {
    const auto [slot, is_new] = indices.try_emplace({call.domain, call.name}, totals.size());
    if (is_new) {
      totals.push_back({call, call.time_s});
      continue;
    }
    CallTotal& total = totals[slot->second];
    total.sum.add(call);
    if (call.time_s <= total.max_s) continue;
    total.max_s = call.time_s;
    total.sum.rank = call.rank;
  }
  std::stable_sort(totals.begin(), totals.end(), [](const CallTotal& a, const CallTotal& b) {
    return a.sum.time_s > b.sum.time_s;
  });
  return totals;
}

std::vector<HostTotal> host_totals(const Result& result) {
  std::vector<HostTotal> totals;
  std::map<std::string_view, std::vector<const Rank*>> residents;
  for (const Rank& rank : result.ranks) {
    if (!residents.contains(rank.host)) totals.push_back({rank.host});
    residents[rank.host].push_back(&rank);
  }
  for (HostTotal& total : totals) {
    const std::vector<const Rank*>& ranks = residents[total.host];
    std::set<int> numbers;
    for (const Rank* rank : ranks) {
      numbers.insert(rank->rank);
      total.compute_s += rank->time.compute_s / ranks.size();
      total.most_compute_s = std::max(total.most_compute_s, rank->time.compute_s);
      total.waiting_s += (rank->time.communication_s + rank->time.sync_s) / ranks.size();
    }
    total.ranks.assign(numbers.begin(), numbers.end());
    total.preempted_s = mean_of_known(ranks, &Rank::preempted_s);
    total.peak_rss_bytes = mean_of_known(ranks, &Rank::peak_rss_bytes);
  }
  return totals;
}

WaitState total_waits(const WaitAnalysis& waits) {
  WaitState total;
  for (const WaitState& state : waits.states) {
    total.transfer_s += state.transfer_s;
    total.late_sender_s += state.late_sender_s;
    total.late_receiver_s += state.late_receiver_s;
    total.collective_wait_s += state.collective_wait_s;
  }
  return total;
}

}  // namespace lagline::analysis
