#include "analysis/diagnose/workers.h"

#include <numeric>

#include "analysis/diagnose/thresholds.h"

namespace lagline::analysis {
namespace {

double total_s(const CodeTime& code) {
  return std::accumulate(code.windows.begin(), code.windows.end(), 0.0,
                         [](double sum_s, Spent spent) { return sum_s + spent.time_s; });
}

/// The thread that starts a parallel region runs it between other calls than the rest of its team.
void join_regions(Workers& workers, const Places& places) {
  std::map<std::string, uint64_t> by_label;
  for (const Worker& worker : workers.all) {
    for (const CodeTime& code : worker.itinerary().codes) {
      const Where where = places.where(code.place);
      // The moments at a region's edges would only blur its mean fragment.
      if (where.label.empty() || !where.call.empty() || total_s(code) < workers.span_s() / 100)
        continue;
      workers.aliases[code.place] = by_label.try_emplace(where.label, code.place).first->second;
    }
  }
}

/// A worker has a share unless it does little, and none of the code that takes most time.
void find_shares(Workers& workers) {
  std::map<uint64_t, double> by_place;
  std::vector<double> work_s;
  for (const Worker& worker : workers.all) {
    double& own_s = work_s.emplace_back();
    for (const CodeTime& code : worker.itinerary().codes) {
      if (workers.is_waiting(code.awaits)) continue;
      own_s += total_s(code);
      by_place[code.place] += total_s(code);
    }
  }
  if (by_place.empty()) return;
  const uint64_t main_place =
      std::ranges::max_element(by_place, {}, [](const auto& each) { return each.second; })->first;
  const double mean_s = std::reduce(work_s.begin(), work_s.end()) / work_s.size();
  for (size_t i = 0; i < work_s.size(); ++i) {
    workers.all[i].has_share =
        work_s[i] >= kLeastShareOfWork * mean_s ||
        std::ranges::count(workers.all[i].itinerary().codes, main_place, &CodeTime::place) > 0;
  }
}

}  // namespace

Workers gather_workers(Workers::Kind kind, const std::vector<const Track*>& tracks,
                       const Places& places) {
  Workers workers{.kind = kind, .from_s = INFINITY};
  for (const Track* track : tracks) {
    const Itinerary& itinerary = track->itinerary;
    if (itinerary.codes.empty()) continue;
    const int id = kind == Workers::Kind::threads ? track->thread : track->rank->rank;
    workers.all.push_back({track, id});
    workers.from_s = std::min(workers.from_s, itinerary.from_s);
    workers.until_s = std::max(workers.until_s, itinerary.until_s);
  }
  if (workers.all.size() < 2 || workers.span_s() <= 0) return {};
  std::ranges::stable_sort(workers.all, {}, &Worker::id);
  if (kind == Workers::Kind::threads) join_regions(workers, places);
  find_shares(workers);
  return workers;
}

}  // namespace lagline::analysis
