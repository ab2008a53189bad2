// Keeps events on different hosts in their order, such as a send before its receive.
#pragma once

#include <cmath>
#include <span>

#include "analysis/base/key_table.h"
#include "format/host_clock.h"

namespace lagline::analysis {

/// The quickest flight from each host to each other, in equal parts of the time line. A negative
/// one is reversed. The parts grow wider with the number of routes, so that memory is bounded.
class Flights {
 public:
  struct Route {
    uint32_t from = 0;
    uint32_t to = 0;
  };

  Flights(double start_s, double end_s);

  void add(Route route, double sent_s, double flight_s);

  const std::vector<Route>& routes() const { return routes_; }
  /// A power of two.
  size_t parts() const { return parts_; }
  double start_of_s(size_t part) const { return start_s_ + part / parts_per_s_; }
  /// By route, over the parts from `first` to before `end`. Infinite where it had no flight.
  std::vector<double> quickest_s(size_t first, size_t end) const;

  uint64_t count() const { return count_; }
  uint64_t reversed() const { return reversed_; }
  double worst_reversal_s() const { return worst_reversal_s_; }

 private:
  void join_parts();

  double start_s_;
  size_t parts_ = 1;
  double parts_per_s_;
  std::vector<Route> routes_;
  KeyTable<uint32_t> route_indices_;
  /// By route, then part.
  std::vector<double> quickest_s_;
  uint64_t count_ = 0;
  uint64_t reversed_ = 0;
  double worst_reversal_s_ = 0;
};

enum class Mended : uint8_t {
  not_at_all,
  by_constants,  ///< No flight is reversed any more.
  by_pieces,     ///< Only measuring the flights again can tell.
};

/// Returns whether constants cannot put all flights in order. They then do so as far as they can.
bool bring_near_order(const Flights& flights, const std::vector<uint32_t>& roots,
                      std::vector<format::ClockMap>& maps);

/// Changes the clocks' drifts, if that can put all flights about in order. A link that is used one
/// way tells little of its drift, though a ring of them does.
void mend_drifts(const Flights& flights, double room_s, const std::vector<uint32_t>& roots,
                 std::vector<format::ClockMap>& maps);

/// Moves the hosts' clocks so that every flight takes as long as the first of `rooms_s` that can be
/// had: by a constant each if that will do, else by amounts that change as rarely as possible. The
/// host that `roots` gives for a host is never moved, and is the same at both ends of a route.
Mended mend_orders(const Flights& flights, std::span<const double> rooms_s,
                   const std::vector<uint32_t>& roots, std::vector<format::ClockMap>& maps);

}  // namespace lagline::analysis
