#include "analysis/job/clocks.h"

#include <array>
#include <queue>

#include "analysis/job/traced_flights.h"
#include "format/layout.h"

namespace lagline::analysis {
namespace {

using format::ClockMap;

/// First `inner`, then `outer`.
ClockMap composed(const ClockMap& outer, const ClockMap& inner) {
  constexpr size_t kMostKnots = 256;
  constexpr double kLeastSpacingS = 1e-4;
  std::vector<double> times_s;
  for (const ClockMap::Knot& knot : inner.knots) times_s.push_back(knot.from_s);
  const ClockMap back = inner.inverse();
  for (size_t i = 1; i + 1 < outer.knots.size(); ++i)
    times_s.push_back(back(outer.knots[i].from_s));
  std::sort(times_s.begin(), times_s.end());
  const double spacing_s = std::max(kLeastSpacingS, (times_s.back() - times_s[0]) / kMostKnots);
  ClockMap map{{{times_s[0], outer(inner(times_s[0]))}}};
  for (const double time_s : times_s) {
    if (time_s >= map.knots.back().from_s + spacing_s)
      map.knots.push_back({time_s, outer(inner(time_s))});
  }
  return map.knots.size() >= 2 ? map : outer;
}

void shift(ClockMap& map, double by_s) {
  for (ClockMap::Knot& knot : map.knots) knot.to_s += by_s;
}

struct Hop {
  uint32_t to = 0;
  double length_s = 0;
};
/// By the host that they start from.
using Hops = std::vector<std::vector<Hop>>;

/// Dijkstra's search. `reach(host, from, distance_s)` is called once for each host that is reached.
void walk_nearest_first(const Hops& hops, uint32_t start, const auto& reach) {
  using Entry = std::tuple<double, uint32_t, uint32_t>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> queue;
  std::vector<bool> reached(hops.size());
  for (queue.emplace(0, start, start); !queue.empty();) {
    const auto [distance_s, host, from] = queue.top();
    queue.pop();
    if (reached[host]) continue;
    reached[host] = true;
    reach(host, from, distance_s);
    for (const Hop& hop : hops[host]) {
      if (!reached[hop.to]) queue.emplace(distance_s + std::max(0.0, hop.length_s), hop.to, host);
    }
  }
}

class Alignment {
 public:
  Alignment(const ClockSamples& samples, uint32_t reference, std::optional<double> end_s)
      : samples_(samples),
        reference_(reference),
        end_s_(end_s),
        maps_(count()),
        roots_(count(), kNone) {
    follow_best_links();
    mend_sampled_orders();
  }

  /// Hosts that are linked keep their distance. Each such group is moved only if its clocks would
  /// have it start before the run or end after it.
  void fit_into_run(bool reference_is_exact) {
    std::vector<double> first_s(count(), INFINITY), last_s(count(), -INFINITY);
    for (uint32_t host = 0; host < count(); ++host) {
      const uint32_t root = roots_[host];
      first_s[root] = std::min(first_s[root], maps_[host](samples_.hosts[host].start_s));
      last_s[root] = std::max(last_s[root], maps_[host](samples_.hosts[host].end_s));
    }
    for (uint32_t host = 0; host < count(); ++host) {
      const uint32_t root = roots_[host];
      if (root == reference_ && reference_is_exact) continue;
      const bool late = is_after_run(first_s[root], last_s[root], last_s[reference_]);
      const double back_s = !late ? 0 : end_s_ ? *end_s_ - last_s[root] : -first_s[root];
      shift(maps_[host], std::max(-first_s[root], back_s));
    }
  }

  /// A message that was not sampled may be quicker than all that were, and so come out reversed.
  format::RunClocks result_with(const FlightMeter& add_flights) {
    constexpr int kMostMendings = 3;
    // Times are rounded to nanoseconds, so a flight needs some room.
    constexpr std::array kRoomsS = {1e-6, 2e-7, 2e-8};
    for (int mendings = 0;; ++mendings) {
      Flights flights = sampled_flights();
      add_flights(result(flights), flights);
      if (flights.reversed() == 0 || mendings == kMostMendings) return result(flights);
      join_groups(flights);
      const Mended mended = mend_orders(flights, kRoomsS, roots_, maps_);
      if (mended == Mended::not_at_all) return result(flights);
      if (mended == Mended::by_pieces) continue;
      format::RunClocks clocks = result(sampled_flights());
      clocks.checked = flights.count();
      return clocks;
    }
  }

  Flights sampled_flights() const {
    double start_s = INFINITY;
    double end_s = -INFINITY;
    for (uint32_t host = 0; host < count(); ++host) {
      start_s = std::min(start_s, maps_[host](samples_.hosts[host].start_s));
      end_s = std::max(end_s, maps_[host](samples_.hosts[host].end_s));
    }
    Flights flights(start_s, end_s);
    for_each_order([&](uint32_t from, uint32_t to, double at_s, double flight_s) {
      flights.add({from, to}, at_s, flight_s);
    });
    return flights;
  }

  /// `flights` are by the clocks as they now stand.
  format::RunClocks result(const Flights& flights) const {
    format::RunClocks clocks{.reference = samples_.hosts[reference_].name,
                             .checked = flights.count(),
                             .reversed = flights.reversed()};
    const std::vector<double> errors_s = errors();
    for (uint32_t host = 0; host < count(); ++host) {
      const ClockMap own = maps_[host].inverse();
      const ClockMap::Knot first = own.knots.front();
      const ClockMap::Knot last = own.knots.back();
      format::HostClock& clock = clocks.hosts.emplace_back();
      clock = {samples_.hosts[host].name, maps_[host], own(0),
               (last.to_s - first.to_s) / (last.from_s - first.from_s) - 1};
      if (std::isfinite(errors_s[host])) {
        clock.error_s = host == reference_ ? 0 : errors_s[host] + flights.worst_reversal_s();
      } else {
        clock.reason = roots_[host] == reference_
                           ? "the sampled messages went only one way"
                           : "no sampled message or collective leads to " + clocks.reference;
      }
    }
    return clocks;
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;
  static constexpr double kRoundingS = 1e-8;
  static constexpr double kOutlivingS = 2;

  uint32_t count() const { return samples_.hosts.size(); }

  /// A rank that is killed last may outlive its launcher.
  bool is_after_run(double first_s, double last_s, double references_last_s) const {
    return end_s_ ? last_s > *end_s_ + kOutlivingS : first_s > references_last_s + 600;
  }

  /// By its own clock.
  bool is_outside_run(uint32_t host) const {
    const SampledHost& own = samples_.hosts[host];
    return own.start_s < -kOutlivingS ||
           is_after_run(own.start_s, own.end_s, samples_.hosts[reference_].end_s);
  }

  /// Sets each host by the chain of links that leaves least doubt.
  void follow_best_links() {
    std::map<std::pair<uint32_t, uint32_t>, LinkFit> fits;
    Hops hops(count());
    for (const auto& [hosts, link] : samples_.links) {
      const bool is_wrong = is_outside_run(hosts.first) || is_outside_run(hosts.second);
      const double doubt_s = (fits[hosts] = fit_link(link, is_wrong)).doubt_s;
      hops[hosts.first].push_back({hosts.second, doubt_s});
      hops[hosts.second].push_back({hosts.first, doubt_s});
    }
    for (uint32_t turn = 0; turn < count(); ++turn) {
      const uint32_t root = (reference_ + turn) % count();
      if (roots_[root] != kNone) continue;
      walk_nearest_first(hops, root, [&](uint32_t host, uint32_t from, double) {
        roots_[host] = root;
        if (host == from) return;
        const ClockMap& link = fits.at(std::minmax(host, from)).map;
        maps_[host] = composed(maps_[from], host < from ? link : link.inverse());
      });
    }
  }

  /// Traced messages may link hosts that no sampled one does.
  void join_groups(const Flights& flights) {
    for (const auto [from, to] : flights.routes()) {
      uint32_t kept = roots_[from];
      uint32_t joined = roots_[to];
      if (joined == reference_) std::swap(kept, joined);
      if (kept != joined) std::replace(roots_.begin(), roots_.end(), joined, kept);
    }
  }

  /// Visits each event that must follow another: the two hosts, when, and how much later it is.
  void for_each_order(const auto& visit) const {
    for (const auto& [hosts, link] : samples_.links) {
      const auto [first, second] = hosts;
      for (const OffsetPoint& point : link.ceilings) {
        const double sent_s = maps_[first](point.at_s);
        visit(first, second, sent_s, maps_[second](point.at_s + point.offset_s) - sent_s);
      }
      for (const OffsetPoint& point : link.floors) {
        const double sent_s = maps_[second](point.at_s + point.offset_s);
        visit(second, first, sent_s, maps_[first](point.at_s) - sent_s);
      }
    }
  }

  /// The quickest flight from each host to each other, for each of `parts` equal parts of the time.
  std::vector<Hops> quickest_flights(size_t parts) const {
    double start_s = INFINITY;
    double end_s = -INFINITY;
    for_each_order([&](uint32_t, uint32_t, double at_s, double) {
      start_s = std::min(start_s, at_s);
      end_s = std::max(end_s, at_s);
    });
    std::vector<Hops> flights(parts, Hops(count()));
    for_each_order([&](uint32_t from, uint32_t to, double at_s, double flight_s) {
      const double share = end_s > start_s ? (at_s - start_s) / (end_s - start_s) : 0;
      std::vector<Hop>& hops =
          flights[share > 0 ? std::min<size_t>(share * parts, parts - 1) : 0][from];
      if (hops.empty() || hops.back().to != to) hops.push_back({to, flight_s});
      hops.back().length_s = std::min(hops.back().length_s, flight_s);
    });
    return flights;
  }

  /// Errors add up along a chain, so a link that was not followed may come out reversed. Messages
  /// that were not sampled may be quicker still, so all get some room if they can.
  void mend_sampled_orders() {
    constexpr double kMostRoomS = 5e-6;
    Flights flights = sampled_flights();
    if (bring_near_order(flights, roots_, maps_)) {
      mend_drifts(sampled_flights(), kMostRoomS, roots_, maps_);
      flights = sampled_flights();
    }
    std::vector<double> lengths_s = flights.quickest_s(0, flights.parts());
    std::sort(lengths_s.begin(), lengths_s.end());
    if (lengths_s.empty()) return;
    const double room_s = lengths_s[0] > kRoundingS
                              ? std::min(kMostRoomS, lengths_s[lengths_s.size() / 2] / 2)
                              : kMostRoomS;
    mend_orders(flights, std::array{room_s, room_s / 4, room_s / 16, 0.0}, roots_, maps_);
  }

  /// A host cannot be further ahead than the quickest chain of messages to it took, nor further
  /// behind than the quickest one back.
  std::vector<double> errors_within(const Hops& flights) const {
    Hops backwards(count());
    for (uint32_t from = 0; from < count(); ++from) {
      for (const Hop& hop : flights[from]) backwards[hop.to].push_back({from, hop.length_s});
    }
    std::vector<double> there_s(count(), INFINITY), errors_s(count(), INFINITY);
    walk_nearest_first(flights, reference_,
                       [&](uint32_t host, uint32_t, double length_s) { there_s[host] = length_s; });
    walk_nearest_first(backwards, reference_, [&](uint32_t host, uint32_t, double length_s) {
      errors_s[host] = std::max(there_s[host], length_s);
    });
    return errors_s;
  }

  /// The worst over parts of the run. A steady drift is held by the first and the last of them.
  std::vector<double> errors() const {
    const bool steady = std::all_of(maps_.begin(), maps_.end(),
                                    [](const ClockMap& map) { return map.knots.size() == 2; });
    std::vector<Hops> parts = quickest_flights(steady ? 4 : 16);
    if (steady) parts.erase(parts.begin() + 1, parts.end() - 1);
    std::vector<double> errors_s = errors_within(quickest_flights(1)[0]);
    for (const Hops& flights : parts) {
      const std::vector<double> found_s = errors_within(flights);
      for (uint32_t host = 0; host < count(); ++host) {
        if (std::isfinite(found_s[host])) errors_s[host] = std::max(errors_s[host], found_s[host]);
      }
    }
    return errors_s;
  }

  const ClockSamples& samples_;
  uint32_t reference_;
  std::optional<double> end_s_;
  std::vector<ClockMap> maps_;
  /// By host: the one whose clock it is set by.
  std::vector<uint32_t> roots_;
};

/// Told by the names of the files alone.
bool stayed_on_one_host(const format::Run& run) {
  std::string home = run.manifest.host;
  for (const std::filesystem::path& file : run.process_files) {
    const std::string name = file.filename();
    const std::string_view host = format::host_of_file(name);
    if (host.empty()) return false;
    if (home.empty()) home = host;
    if (host != home) return false;
  }
  return true;
}

}  // namespace

format::RunClocks estimate_clocks(const ClockSamples& samples, const std::string& starting_host,
                                  std::optional<double> end_s, const FlightMeter& add_flights) {
  if (samples.hosts.empty() || (samples.hosts.size() == 1 && starting_host.empty())) return {};
  // The starting host may have no rank, as a login node has none.
  const auto claim = [&](const SampledHost& host) {
    return std::tuple(host.first_rank == INT32_MAX, host.name != starting_host, host.first_rank);
  };
  const auto reference =
      std::min_element(samples.hosts.begin(), samples.hosts.end(),
                       [&](const auto& a, const auto& b) { return claim(a) < claim(b); });
  Alignment alignment(samples, reference - samples.hosts.begin(), end_s);
  alignment.fit_into_run(reference->name == starting_host);
  return add_flights ? alignment.result_with(add_flights)
                     : alignment.result(alignment.sampled_flights());
}

void align_clocks(format::Run& run, bool read_traces) {
  run.clocks = {};
  if (stayed_on_one_host(run)) return;
  std::optional<double> end_s;
  if (run.exit) {
    end_s =
        static_cast<int64_t>(uint64_t{0} + run.exit->unix_ns - run.manifest.start_unix_ns) * 1e-9;
  }
  const ClockSamples samples = sample_clocks(run);
  const FlightMeter add_traced = [&](format::RunClocks clocks, Flights& flights) {
    run.clocks = std::move(clocks);
    add_traced_flights(run, flights);
  };
  const bool traces_help = read_traces && samples.traced && samples.hosts.size() > 1;
  run.clocks =
      estimate_clocks(samples, run.manifest.host, end_s, traces_help ? add_traced : nullptr);
}

}  // namespace lagline::analysis
