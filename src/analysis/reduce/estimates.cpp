#include "analysis/reduce/estimates.h"

#include <algorithm>

#include "analysis/reduce/slices.h"

namespace lagline::analysis {
namespace {

/// What one thread did directly within one region.
struct Enclosure {
  std::vector<const format::Cell*> estimated;
  double gaps_ns = 0;
  double estimates_ns = 0;
};

}  // namespace

void bound_estimates(format::Catalog& catalog, format::Time end) {
  // By thread and region, so that a region comes before those within it.
  std::map<std::pair<uint32_t, uint32_t>, Enclosure> enclosures;
  for (const format::Cell& cell : catalog.cells) {
    if (cell.kind != format::CellKind::estimated) continue;
    Enclosure& around = enclosures[{cell.thread, cell.region}];
    around.estimated.push_back(&cell);
    around.estimates_ns += plausible(catalog.totals[cell.id]).call;
  }
  for (const format::Cell& cell : catalog.cells) {
    const auto around = enclosures.find({cell.thread, cell.region});
    if (around != enclosures.end() && format::is_step(cell.kind))
      around->second.gaps_ns += plausible(catalog.totals[cell.id]).gap;
  }
  // The estimates of regions that may hold others.
  std::map<std::pair<uint32_t, std::string_view>, double> outer_ns;
  for (const auto& [place, around] : enclosures) {
    const auto [thread, region] = place;
    const format::ThreadState& state = catalog.states[thread];
    const double open_gap_ns =
        state.ended ? 0 : std::max(0.0, static_cast<double>(end) - state.last_end);
    const double room_ns = around.gaps_ns + open_gap_ns +
                           outer_ns[{thread, catalog.names[catalog.regions[region].name].text}];
    for (const format::Cell* cell : around.estimated) {
      format::Sums total = plausible(catalog.totals[cell->id]);
      if (around.estimates_ns > room_ns) total.call *= room_ns / around.estimates_ns;
      catalog.totals.set(cell->id, total);
      outer_ns[{thread, catalog.name_of_site(cell->site).text}] += total.call;
    }
  }
}

}  // namespace lagline::analysis
