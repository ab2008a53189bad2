#include "analysis/overview.h"

#include <algorithm>
#include <map>

namespace lagline::analysis {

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
