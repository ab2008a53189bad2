// Arithmetic on numbers that are too small to be stored as usual.
#include <tuple>

#include "analysis/base/statistics.h"
#include "analysis/reduce/causes/causes.h"

namespace lagline::analysis {
namespace {

/// The CPU's flags stay set, and one harmless number sets them. So one speaks only for a slowdown
/// that began when it was first set.
Testimony hear_flag(const Track& track, const std::vector<Look>& /*looks*/) {
  constexpr double kLeastSlowdown = 0.1;
  // The first few numbers cost nothing yet.
  constexpr double kMostLead = 0.4;
  constexpr double kLeastQuietS = 0.2;
  if (track.denormals.empty()) return {};
  const Lane& lane = track.lane;
  size_t from = 0, to = 0;
  std::tie(from, to) = richest_stretch(0, lane.bins.size(), [&](size_t bin) {
    return lane.bins[bin].excess_s.of(Cause::unexplained) - kLeastSlowdown * lane.bins[bin].work_s;
  });
  const Axis bins = lane.axis();
  const double lead_s = kMostLead * from * lane.bin_s + 2 * lane.bin_s;
  const double start_s = bins.start_s(from), middle_s = bins.start_s((from + to) / 2);
  const auto flag = std::ranges::find_if(track.denormals, [&](FlagRaised each) {
    // Libraries raise them as they are loaded, before the work has run at its own speed.
    const size_t before = lane.first_bin + std::min(from, bins.cell_at(each.set_s));
    return each.set_s >= start_s - lead_s && each.clear_s <= middle_s &&
           lane.sum(0, before).measured_s >= kLeastQuietS;
  });
  if (from == to || flag == track.denormals.end()) return {};
  Testimony testimony{std::vector<Claim>(lane.bins.size())};
  for (size_t bin = std::max(from - std::min<size_t>(from, 1), bins.cell_at(flag->clear_s));
       bin < to; ++bin) {
    testimony.claims[bin].unexplained_s = INFINITY;
  }
  return testimony;
}

Explanation explain_denormals(const Seen& seen) {
  return {seen.longer_text() + ", and the CPU's flags show that denormal numbers came up",
          "Flush them to zero: _MM_SET_FLUSH_ZERO_MODE and _MM_SET_DENORMALS_ZERO_MODE on each "
          "thread, or torch.set_flush_denormal(True). Values under 1e-38 in single precision then "
          "become 0, which changes results."};
}

}  // namespace

extern const CauseRule kDenormals = {.least_rate = 0.12,
                                     .least_s = 0.4,
                                     .witnesses = {{{CauseWitness::Turn::left_over, hear_flag}}},
                                     .explain = explain_denormals};

}  // namespace lagline::analysis
