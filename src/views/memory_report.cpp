#include "views/memory_report.h"

#include <fmt/format.h>

#include <cmath>

#include "views/words.h"

namespace lagline::views {
namespace {

using analysis::SpaceUse;
using analysis::ViewUse;

/// The use over the run, as a row of characters that get denser towards the peak.
std::string memory_curve(const SpaceUse& use, double wall_s) {
  constexpr size_t kWidth = 24;
  constexpr std::string_view kShades = "_.:-=+*#";
  std::string curve;
  for (const uint64_t bytes : analysis::highest_levels(use, wall_s, kWidth)) {
    const double share = std::min(1.0, bytes / std::max<double>(use.peak_bytes, 1));
    curve += kShades[static_cast<size_t>(std::ceil(share * (kShades.size() - 1)))];
  }
  return curve;
}

void write_spaces(const analysis::Result& result, TextWriter& out) {
  const std::vector<const SpaceUse*> fullest = analysis::fullest_spaces(result.memory);
  if (fullest.empty()) return;
  std::vector<Row> rows;
  rows.reserve(fullest.size());
  for (const SpaceUse* use : fullest) {
    rows.push_back({{use->space, std::to_string(use->rank), count_text(use->allocations),
                     bytes_text(use->peak_bytes), seconds_text(use->peak_s),
                     memory_curve(*use, result.wall_s)}});
  }
  out.heading("Memory spaces, each on its fullest rank");
  out.table({{"space", Column::name},
             {"rank"},
             {"allocations"},
             {"peak"},
             {"at"},
             {"over the run", Column::word}},
            rows);
  for (const SpaceUse* use : fullest) {
    rows.clear();
    for (const ViewUse& view : use->at_peak) {
      rows.push_back({{view.label, count_text(view.count), bytes_text(view.bytes),
                       percent_text(view.bytes / std::max<double>(use->peak_bytes, 1))}});
    }
    if (rows.empty()) continue;
    out.heading(fmt::format("Views alive at the peak of {}", use->space));
    out.table({{"label", Column::name}, {"count"}, {"bytes"}, {"share"}}, rows, 6);
  }
}

void write_leaks(const std::vector<SpaceUse>& memory, TextWriter& out) {
  std::vector<Row> rows;
  for (const analysis::Leak& leak : analysis::leaks_of(memory)) {
    rows.push_back({{leak.view.label, leak.space, count_text(leak.view.count),
                     bytes_text(leak.view.bytes), ranges_text(leak.ranks, 3)}});
  }
  if (rows.empty()) return;
  out.heading("Views never freed, summed over ranks");
  out.table({{"label", Column::name},
             {"space", Column::name},
             {"count"},
             {"bytes"},
             {"ranks", Column::word}},
            rows, 6);
}

void write_views(std::string_view key, const std::vector<ViewUse>& views, JsonWriter& json) {
  json.rows(key, views, [&](const ViewUse& view) {
    json.field("label", view.label).field("count", view.count).field("bytes", view.bytes);
  });
}

}  // namespace

void write_memory_sections(const analysis::Result& result, TextWriter& out) {
  write_spaces(result, out);
  write_leaks(result.memory, out);
}

void write_memory_keys(const std::vector<SpaceUse>& memory, JsonWriter& json) {
  json.rows("memory", memory, [&](const SpaceUse& use) {
    json.field("rank", use.rank)
        .field("space", use.space)
        .field("peak_bytes", use.peak_bytes)
        .field("peak_s", use.peak_s)
        .field("allocations", use.allocations)
        .field("untracked", use.untracked)
        .field("times_s", use.times_s)
        .field("bytes", use.bytes);
    write_views("at_peak", use.at_peak, json);
    use.never_freed ? write_views("never_freed", *use.never_freed, json)
                    : json.key("never_freed").null();
  });
}

}  // namespace lagline::views
