#include "analysis/job/clock_link.h"

#include <cmath>
#include <span>

namespace lagline::analysis {
namespace {

using Offsets = std::span<const OffsetPoint>;

/// Far beyond any crystal. It keeps a fit to a few points from running wild.
constexpr double kMostDrift = 0.05;
constexpr size_t kPointsForDrift = 16;

struct OffsetLine {
  double at_zero_s = 0;
  double drift = 0;

  double operator()(double at_s) const { return at_zero_s + drift * at_s; }
};

double median_of(std::vector<double> values) {
  if (values.empty()) return 0;
  const auto middle = values.begin() + values.size() / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// The value nearest to `wanted` that passes a test which `safe` passes.
double nearest_passing(double wanted, double safe, const auto& passes) {
  if (passes(wanted)) return wanted;
  for (int i = 0; i < 50; ++i) {
    const double middle = (wanted + safe) / 2;
    (passes(middle) ? safe : wanted) = middle;
  }
  return safe;
}

/// Only the convex hull of a set of limits can touch a line. `side` is 1 for ceilings, -1 for
/// floors.
class Limits {
 public:
  Limits(Offsets points, int side) : points_(points), side_(side) {
    for (const OffsetPoint& point : points) {
      while (hull_.size() >= 2 && side * turn(hull_.end()[-2], hull_.back(), point) <= 0) {
        hull_.pop_back();
      }
      hull_.push_back(point);
    }
  }

  /// How far the line stays from the nearest limit. Negative if it crosses one.
  double room_s(OffsetLine line) const {
    double room_s = INFINITY;
    for (const OffsetPoint& point : hull_) {
      room_s = std::min(room_s, side_ * (point.offset_s - line(point.at_s)));
    }
    return room_s;
  }

  /// That of the line which lies closest to all limits: the quickest messages take about equally
  /// long throughout.
  double drift() const {
    if (points_.size() < kPointsForDrift) return 0;
    const double middle_s = points_[points_.size() / 2].at_s;
    for (size_t i = 1; i < hull_.size(); ++i) {
      const double span_s = hull_[i].at_s - hull_[i - 1].at_s;
      if (hull_[i].at_s < middle_s || span_s <= 0) continue;
      return std::clamp((hull_[i].offset_s - hull_[i - 1].offset_s) / span_s, -kMostDrift,
                        kMostDrift);
    }
    return 0;
  }

  /// How much longer than the quickest a usual message seems to take.
  double scatter_s() const {
    const OffsetLine line{0, drift()};
    std::vector<double> delays;
    for (const OffsetPoint& point : points_)
      delays.push_back(side_ * (point.offset_s - line(point.at_s)));
    return median_of(std::move(delays)) - room_s(line);
  }

 private:
  static double turn(const OffsetPoint& a, const OffsetPoint& b, const OffsetPoint& c) {
    return (b.at_s - a.at_s) * (c.offset_s - a.offset_s) -
           (b.offset_s - a.offset_s) * (c.at_s - a.at_s);
  }

  Offsets points_;
  int side_;
  std::vector<OffsetPoint> hull_;
};

/// A link's points within a span of time.
struct LinkSpan {
  Offsets ceilings;
  Offsets floors;
  Offsets exits;
  double start_s = 0;
  double end_s = 0;

  LinkSpan part(double from_s, double to_s) const {
    const auto cut = [&](Offsets points) {
      const auto before = [&](double limit_s) {
        return std::partition_point(points.begin(), points.end(),
                                    [&](const OffsetPoint& point) { return point.at_s < limit_s; });
      };
      return Offsets(before(from_s), to_s < end_s ? before(to_s) : points.end());
    };
    return {cut(ceilings), cut(floors), cut(exits), from_s, to_s};
  }

  /// Whether there are limits on both sides all along, which then fix the drift.
  bool well_covered() const {
    const auto covers = [&](Offsets points) {
      return points.size() >= kPointsForDrift &&
             points.back().at_s - points.front().at_s > (end_s - start_s) / 2;
    };
    return covers(ceilings) && covers(floors);
  }

  double furthest_s(OffsetLine line) const {
    return std::max(std::abs(line(start_s)), std::abs(line(end_s)));
  }
};

struct LinkPiece {
  OffsetLine line;
  /// Half the width of the gap between ceilings and floors: about the quickest message's flight.
  double margin_s = 0;
  double end_s = 0;
};

/// Repeated medians, over the quicker collectives: a slow one lets its members go one by one.
OffsetLine line_of_exits(Offsets exits, double usual_s) {
  constexpr size_t kMostGroups = 16;
  std::vector<OffsetPoint> quick;
  std::copy_if(exits.begin(), exits.end(), std::back_inserter(quick),
               [&](const OffsetPoint& exit) { return exit.quickest_s <= 2 * usual_s; });
  const size_t count = std::min(kMostGroups, quick.size());
  std::vector<OffsetPoint> groups;
  for (size_t i = 0; i < count; ++i) {
    const auto first = quick.begin() + i * quick.size() / count;
    const auto last = quick.begin() + (i + 1) * quick.size() / count;
    const auto middle = first + (last - first) / 2;
    std::nth_element(first, middle, last,
                     [](const auto& a, const auto& b) { return a.offset_s < b.offset_s; });
    groups.push_back(*middle);
  }
  std::vector<double> drifts;
  for (const OffsetPoint& a : groups) {
    std::vector<double> own;
    for (const OffsetPoint& b : groups) {
      if (b.at_s != a.at_s) own.push_back((b.offset_s - a.offset_s) / (b.at_s - a.at_s));
    }
    drifts.push_back(median_of(std::move(own)));
  }
  OffsetLine line;
  if (count == kMostGroups) line.drift = std::clamp(median_of(drifts), -kMostDrift, kMostDrift);
  std::vector<double> rests;
  rests.reserve(quick.size());
  for (const OffsetPoint& exit : quick) rests.push_back(exit.offset_s - line(exit.at_s));
  line.at_zero_s = median_of(std::move(rests));
  return line;
}

/// The line that keeps furthest from both sets of limits.
LinkPiece middle_line(const LinkSpan& span, const Limits& ceilings, const Limits& floors) {
  const auto margin_s = [&](double drift) {
    return (ceilings.room_s({0, drift}) + floors.room_s({0, drift})) / 2;
  };
  double low = -kMostDrift;
  double high = kMostDrift;
  for (int i = 0; i < 60; ++i) {
    const double third = (high - low) / 3;
    margin_s(low + third) < margin_s(high - third) ? low += third : high -= third;
  }
  double drift = (low + high) / 2;
  if (!span.well_covered()) {
    const double least_s = std::min(0.0, margin_s(drift));
    const double likely = (span.ceilings.size() > span.floors.size() ? ceilings : floors).drift();
    drift = nearest_passing(likely, drift, [&](double each) { return margin_s(each) >= least_s; });
  }
  return {{ceilings.room_s({0, drift}) - margin_s(drift), drift}, margin_s(drift), span.end_s};
}

/// If one host is always late, its messages are waited for, and those to it lie ready long before
/// it looks. Only the first kind then tells the offset.
std::optional<OffsetLine> line_of_awaited(const LinkSpan& span, const Limits& ceilings,
                                          const Limits& floors, const LinkPiece& middle) {
  constexpr double kUsualFlightS = 50e-6;
  const auto awaited = [&](Offsets points) {
    const auto waited = [&](const OffsetPoint& point) {
      return point.duration_s > middle.margin_s;
    };
    return 10 * std::count_if(points.begin(), points.end(), waited) >= std::ssize(points);
  };
  int side = static_cast<int>(awaited(span.ceilings)) - static_cast<int>(awaited(span.floors));
  // A call may have waited for somebody else. Flights then vary as the receiver's work does.
  if (side == 0 && span.well_covered()) {
    const double above_s = ceilings.scatter_s();
    const double below_s = floors.scatter_s();
    side = static_cast<int>(4 * above_s < below_s) - static_cast<int>(4 * below_s < above_s);
  }
  if (side == 0 || middle.margin_s <= kUsualFlightS) return std::nullopt;
  const Limits& near = side > 0 ? ceilings : floors;
  const Limits& far = side > 0 ? floors : ceilings;
  if (near.room_s({}) > 0 && near.room_s({}) < 2 * kUsualFlightS && far.room_s({}) > 0)
    return OffsetLine{};
  for (const double drift : {near.drift(), middle.line.drift}) {
    const OffsetLine line{side * (near.room_s({0, drift}) - kUsualFlightS), drift};
    if (far.room_s(line) >= kUsualFlightS) return line;
  }
  return std::nullopt;
}

LinkPiece fit_both_ways(const LinkSpan& span) {
  const Limits ceilings(span.ceilings, 1);
  const Limits floors(span.floors, -1);
  const auto room_s = [&](OffsetLine line) {
    return std::min(ceilings.room_s(line), floors.room_s(line));
  };
  LinkPiece piece = middle_line(span, ceilings, floors);
  if (piece.margin_s <= 0) return piece;
  std::vector<double> durations;
  for (const OffsetPoint& exit : span.exits) durations.push_back(exit.quickest_s);
  const double usual_s = median_of(std::move(durations));
  if (span.exits.empty() || piece.margin_s < usual_s) {
    const OffsetLine plain = room_s({}) >= piece.margin_s / 2 ? OffsetLine{} : piece.line;
    piece.line = line_of_awaited(span, ceilings, floors, piece).value_or(plain);
    return piece;
  }
  // The gap is wide because one host always waits for the other, and its middle means nothing.
  OffsetLine likely = line_of_exits(span.exits, usual_s);
  if (span.furthest_s(likely) < usual_s / 2) likely = {};
  const auto blend = [&](double share) {
    return OffsetLine{std::lerp(likely.at_zero_s, piece.line.at_zero_s, share),
                      std::lerp(likely.drift, piece.line.drift, share)};
  };
  piece.line = blend(
      nearest_passing(0, 1, [&](double share) { return room_s(blend(share)) >= usual_s / 4; }));
  return piece;
}

/// Halves the span wherever the drift has changed: the halves then fit far better than the whole.
/// A slow network only widens the gap, and so bends nothing.
void add_pieces(const LinkSpan& span, const LinkPiece& whole, int halvings_left,
                std::vector<LinkPiece>& pieces) {
  const double middle_s = (span.start_s + span.end_s) / 2;
  const LinkSpan early = span.part(span.start_s, middle_s);
  const LinkSpan late = span.part(middle_s, span.end_s);
  if (halvings_left > 0 && early.well_covered() && late.well_covered()) {
    const LinkPiece first = fit_both_ways(early);
    const LinkPiece second = fit_both_ways(late);
    if (whole.margin_s < 0 || whole.margin_s < std::min(first.margin_s, second.margin_s) / 2) {
      add_pieces(early, first, halvings_left - 1, pieces);
      return add_pieces(late, second, halvings_left - 1, pieces);
    }
  }
  pieces.push_back(whole);
}

/// With limits on one side only, the quickest message is taken to have needed as long as the
/// quickest call. That says little unless the receiver was waiting for it.
double fit_one_way(const LinkSpan& span, bool is_known_wrong, std::vector<LinkPiece>& pieces) {
  constexpr double kWaitedS = 1e-4;
  constexpr double kPlausibleFlightS = 1e-3;
  const int side = span.floors.empty() ? 1 : -1;
  const Offsets points = side > 0 ? span.ceilings : span.floors;
  const Limits limits(points, side);
  const auto waited = [](const OffsetPoint& point) { return point.duration_s > kWaitedS; };
  const bool telling =
      4 * std::count_if(points.begin(), points.end(), waited) >= std::ssize(points);
  OffsetLine line{0, telling ? limits.drift() : 0};
  double flight_s = kPlausibleFlightS;
  for (const OffsetPoint& point : points) flight_s = std::min<double>(flight_s, point.quickest_s);
  line.at_zero_s = side * (limits.room_s(line) - flight_s);
  const bool may_be_right = telling ? span.furthest_s(line) < kPlausibleFlightS : !is_known_wrong;
  if (limits.room_s({}) >= 0 && may_be_right) line = {};
  pieces.push_back({line, 0, span.end_s});
  // Any link with limits on both sides comes first.
  return (telling ? 1e3 : 1e6) + limits.scatter_s();
}

format::ClockMap joined(const std::vector<LinkPiece>& pieces, double start_s) {
  format::ClockMap map{{{start_s, start_s + pieces[0].line(start_s)}}};
  for (size_t i = 0; i < pieces.size(); ++i) {
    const double at_s = pieces[i].end_s;
    const OffsetLine next = pieces[std::min(i + 1, pieces.size() - 1)].line;
    const format::ClockMap::Knot last = map.knots.back();
    // A clock that was set back must still not run backwards.
    const double to_s = at_s + (pieces[i].line(at_s) + next(at_s)) / 2;
    map.knots.push_back({at_s, std::max(to_s, last.to_s + (at_s - last.from_s) / 2)});
  }
  return map;
}

}  // namespace

LinkFit fit_link(const ClockLink& link, bool is_known_wrong) {
  constexpr int kMostHalvings = 6;
  constexpr double kShortestSpanS = 1e-3;
  LinkSpan span{link.ceilings, link.floors, link.exits, INFINITY, -INFINITY};
  for (const Offsets points : {span.ceilings, span.floors}) {
    if (points.empty()) continue;
    span.start_s = std::min(span.start_s, points.front().at_s);
    span.end_s = std::max(span.end_s, points.back().at_s);
  }
  span.end_s = std::max(span.end_s, span.start_s + kShortestSpanS);

  LinkFit fit;
  std::vector<LinkPiece> pieces;
  if (link.two_way()) {
    add_pieces(span, fit_both_ways(span), kMostHalvings, pieces);
    for (const LinkPiece& piece : pieces) {
      fit.doubt_s = std::max(fit.doubt_s, std::abs(piece.margin_s));
    }
    // Between sparse limits, a drift goes unseen.
    constexpr double kUsualDrift = 1e-4;
    if (!span.well_covered()) fit.doubt_s += kUsualDrift * (span.end_s - span.start_s) + 1e-3;
  } else {
    fit.doubt_s = fit_one_way(span, is_known_wrong, pieces);
  }
  fit.map = joined(pieces, span.start_s);
  return fit;
}

}  // namespace lagline::analysis
