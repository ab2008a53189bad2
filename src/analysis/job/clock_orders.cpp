#include "analysis/job/clock_orders.h"

#include <array>

#include "format/hash.h"

namespace lagline::analysis {
namespace {

using format::ClockMap;
/// By host.
using Delays = std::vector<double>;

/// Far below the nanosecond to which times are rounded.
constexpr double kNegligibleS = 1e-10;

/// How much later each host must be for every flight to take `room_s`, if that can be had.
std::optional<Delays> delays_for(const Flights& flights, const std::vector<double>& quickest_s,
                                 double room_s, size_t hosts) {
  constexpr size_t kMostRounds = 1000;
  Delays delays_s(hosts);
  for (size_t round = 0; round <= std::min(hosts, kMostRounds); ++round) {
    bool moved = false;
    for (size_t index = 0; index < quickest_s.size(); ++index) {
      const auto [from, to] = flights.routes()[index];
      const double needed_s = delays_s[from] + room_s - quickest_s[index];
      if (needed_s <= delays_s[to] + kNegligibleS) continue;
      delays_s[to] = needed_s;
      moved = true;
    }
    if (!moved) return delays_s;
  }
  return std::nullopt;
}

Delays from_roots(const Delays& all_s, const std::vector<uint32_t>& roots) {
  Delays delays_s(roots.size());
  for (size_t host = 0; host < roots.size(); ++host)
    delays_s[host] = all_s[host] - all_s[roots[host]];
  return delays_s;
}

std::optional<Delays> roomiest_delays(const Flights& flights, const std::vector<double>& quickest_s,
                                      std::span<const double> rooms_s,
                                      const std::vector<uint32_t>& roots) {
  for (const double room_s : rooms_s) {
    const std::optional<Delays> found = delays_for(flights, quickest_s, room_s, roots.size());
    if (found) return from_roots(*found, roots);
  }
  return std::nullopt;
}

/// The delays at the start and at the end, if changing evenly between them reverses no flight. Each
/// flight that is too short moves its two hosts apart, until none is.
std::vector<Delays> steady_delays(const Flights& flights, double room_s,
                                  const std::vector<uint32_t>& roots) {
  constexpr size_t kMostVisits = 100'000'000, kMostSweeps = 5000;
  constexpr double kOvershoot = 1.5;
  std::vector<std::vector<double>> quickest_s;
  for (size_t part = 0; part < flights.parts(); ++part)
    quickest_s.push_back(flights.quickest_s(part, part + 1));
  const size_t sweeps =
      std::min(kMostSweeps, kMostVisits / (flights.parts() * flights.routes().size()));
  Delays early_s(roots.size()), late_s(roots.size());
  bool is_reversed = true;
  for (size_t sweep = 0; is_reversed && sweep < sweeps; ++sweep) {
    is_reversed = false;
    for (size_t part = 0; part < flights.parts(); ++part) {
      const double late = (part + 0.5) / flights.parts(), early = 1 - late;
      for (size_t route = 0; route < flights.routes().size(); ++route) {
        const auto [from, to] = flights.routes()[route];
        const double flight_s = quickest_s[part][route] + early * (early_s[to] - early_s[from]) +
                                late * (late_s[to] - late_s[from]);
        if (flight_s >= room_s) continue;
        is_reversed = is_reversed || flight_s < 0;
        const double step_s = kOvershoot * (room_s - flight_s) / 2 / (early * early + late * late);
        for (const auto& [host, by_s] : {std::pair(to, step_s), std::pair(from, -step_s)}) {
          early_s[host] += early * by_s;
          late_s[host] += late * by_s;
        }
      }
    }
  }
  if (is_reversed) return {};
  return {from_roots(early_s, roots), from_roots(late_s, roots)};
}

/// For each border of `pieces` equal pieces. The delays change evenly from one border to the next,
/// so they suit a piece if both of its borders do. With `all_or_none` unset, a border that nothing
/// suits is left where it is.
std::vector<Delays> delays_at_borders(const Flights& flights, size_t pieces, bool all_or_none,
                                      std::span<const double> rooms_s,
                                      const std::vector<uint32_t>& roots) {
  const size_t width = flights.parts() / pieces;
  std::vector<Delays> borders;
  for (size_t part = 0; part <= flights.parts(); part += width) {
    const std::optional<Delays> delays_s = roomiest_delays(
        flights, flights.quickest_s(part - std::min(part, width), part + width), rooms_s, roots);
    if (!delays_s && all_or_none) return {};
    borders.push_back(delays_s.value_or(Delays(roots.size())));
  }
  return borders;
}

/// No real clock changes its rate by more, and none may run backwards.
bool change_gently(const std::vector<Delays>& borders, double width_s) {
  constexpr double kMostRate = 0.05;
  for (size_t i = 1; i < borders.size(); ++i) {
    for (size_t host = 0; host < borders[i].size(); ++host) {
      if (std::abs(borders[i][host] - borders[i - 1][host]) > kMostRate * width_s) return false;
    }
  }
  return true;
}

/// First `inner`, then `outer`, with every knot of both.
ClockMap followed_by(const ClockMap& inner, const ClockMap& outer) {
  constexpr double kSameTimeS = 1e-6;
  std::vector<double> times_s;
  for (const ClockMap::Knot& knot : inner.knots) times_s.push_back(knot.from_s);
  const ClockMap back = inner.inverse();
  for (const ClockMap::Knot& knot : outer.knots) times_s.push_back(back(knot.from_s));
  std::sort(times_s.begin(), times_s.end());
  ClockMap map{{{times_s[0], outer(inner(times_s[0]))}}};
  for (const double time_s : times_s) {
    if (time_s >= map.knots.back().from_s + kSameTimeS) {
      map.knots.push_back({time_s, outer(inner(time_s))});
    }
  }
  return map;
}

void delay_by_constants(const Delays& delays_s, std::vector<ClockMap>& maps) {
  for (size_t host = 0; host < maps.size(); ++host) {
    for (ClockMap::Knot& knot : maps[host].knots) knot.to_s += delays_s[host];
  }
}

void delay_by_pieces(const std::vector<Delays>& borders, double start_s, double width_s,
                     std::vector<ClockMap>& maps) {
  for (size_t host = 0; host < maps.size(); ++host) {
    const auto moves = [&](const Delays& delays_s) { return delays_s[host] != 0; };
    if (std::none_of(borders.begin(), borders.end(), moves)) continue;
    // One more knot at each end keeps the delay constant beyond it.
    ClockMap delay{{{start_s - width_s, start_s - width_s + borders[0][host]}}};
    for (size_t i = 0; i <= borders.size(); ++i) {
      const double at_s = start_s + i * width_s;
      delay.knots.push_back({at_s, at_s + borders[std::min(i, borders.size() - 1)][host]});
    }
    maps[host] = followed_by(maps[host], delay);
  }
}

}  // namespace

Flights::Flights(double start_s, double end_s) : start_s_(start_s) {
  constexpr size_t kMostParts = 1024;
  constexpr double kShortestPartS = 0.005;
  const double length_s = std::max(kShortestPartS, end_s - start_s);
  while (parts_ < kMostParts && length_s / parts_ >= 2 * kShortestPartS) parts_ *= 2;
  parts_per_s_ = parts_ / length_s;
}

void Flights::add(Route route, double sent_s, double flight_s) {
  constexpr size_t kMostCells = 1 << 20;
  const uint64_t ends = uint64_t{route.from} << 32 | route.to;
  const auto [index, is_new] = route_indices_.find_or_add(format::mix(0, ends));
  if (is_new) {
    if (quickest_s_.size() >= kMostCells && parts_ > 1) join_parts();
    index = routes_.size();
    routes_.push_back(route);
    quickest_s_.resize(routes_.size() * parts_, INFINITY);
  }
  const double part = (sent_s - start_s_) * parts_per_s_;
  double& least_s =
      quickest_s_[index * parts_ + (part > 0 ? static_cast<int>(std::min(part, parts_ - 1.0)) : 0)];
  least_s = std::min(least_s, flight_s);
  ++count_;
  if (flight_s >= -2 * kNegligibleS) return;
  ++reversed_;
  worst_reversal_s_ = std::max(worst_reversal_s_, -flight_s);
}

void Flights::join_parts() {
  for (size_t cell = 0; 2 * cell < quickest_s_.size(); ++cell) {
    quickest_s_[cell] = std::min(quickest_s_[2 * cell], quickest_s_[2 * cell + 1]);
  }
  quickest_s_.resize(quickest_s_.size() / 2);
  parts_ /= 2;
  parts_per_s_ /= 2;
}

std::vector<double> Flights::quickest_s(size_t first, size_t end) const {
  std::vector<double> found_s;
  found_s.reserve(routes_.size());
  for (size_t route = 0; route < routes_.size(); ++route) {
    const double* cells = &quickest_s_[route * parts_];
    found_s.push_back(*std::min_element(cells + first, cells + std::min(end, parts_)));
  }
  return found_s;
}

bool bring_near_order(const Flights& flights, const std::vector<uint32_t>& roots,
                      std::vector<ClockMap>& maps) {
  const std::vector<double> quickest_s = flights.quickest_s(0, flights.parts());
  if (delays_for(flights, quickest_s, 0, roots.size())) return false;
  constexpr std::array kRoomsS = {-1e-5, -1e-4, -1e-3, -1e-2, -1e-1, -1.0};
  if (const auto delays_s = roomiest_delays(flights, quickest_s, kRoomsS, roots))
    delay_by_constants(*delays_s, maps);
  return true;
}

void mend_drifts(const Flights& flights, double room_s, const std::vector<uint32_t>& roots,
                 std::vector<ClockMap>& maps) {
  const std::vector<Delays> ends = steady_delays(flights, room_s, roots);
  const double start_s = flights.start_of_s(0);
  const double length_s = flights.start_of_s(flights.parts()) - start_s;
  if (ends.empty() || !change_gently(ends, length_s)) return;
  for (size_t host = 0; host < maps.size(); ++host) {
    for (ClockMap::Knot& knot : maps[host].knots)
      knot.to_s += std::lerp(ends[0][host], ends[1][host], (knot.to_s - start_s) / length_s);
  }
}

Mended mend_orders(const Flights& flights, std::span<const double> rooms_s,
                   const std::vector<uint32_t>& roots, std::vector<ClockMap>& maps) {
  if (const std::optional<Delays> delays_s =
          roomiest_delays(flights, flights.quickest_s(0, flights.parts()), rooms_s, roots)) {
    delay_by_constants(*delays_s, maps);
    return Mended::by_constants;
  }
  for (size_t pieces = 4; pieces <= flights.parts(); pieces *= 2) {
    const double width_s = flights.start_of_s(flights.parts() / pieces) - flights.start_of_s(0);
    const std::vector<Delays> borders =
        delays_at_borders(flights, pieces, pieces < flights.parts(), rooms_s, roots);
    if (borders.empty()) continue;
    if (!change_gently(borders, width_s)) break;
    delay_by_pieces(borders, flights.start_of_s(0), width_s, maps);
    return Mended::by_pieces;
  }
  return Mended::not_at_all;
}

}  // namespace lagline::analysis
