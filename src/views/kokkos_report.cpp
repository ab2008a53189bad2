#include "views/kokkos_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "views/words.h"

namespace lagline::views {
namespace {

using analysis::KokkosProfile;
using analysis::KokkosUse;

std::vector<std::string_view> kind_names(const KokkosUse& use) {
  std::vector<std::string_view> names;
  names.reserve(use.kinds.size());
  for (const analysis::KokkosKind kind : use.kinds) {
    names.push_back(format::kKokkosKindNames[static_cast<size_t>(kind)]);
  }
  return names;
}

void write_kokkos_kernels(const KokkosProfile& kokkos, TextWriter& out) {
  const analysis::KokkosKernels kernels = analysis::kernels_of(kokkos);
  std::vector<Row> rows;
  for (const auto& [label, use] : kernels.by_time) {
    const std::string kinds = fmt::format("{}", fmt::join(kind_names(*use), ", "));
    const auto time_text = [&, partly = use->partly_timed](double time_s) {
      return partly && time_s == 0 ? "-" : (partly ? "~" : "") + seconds_text(time_s);
    };
    rows.push_back({{std::string(label), kinds, count_text(use->count), time_text(use->time_s),
                     time_text(use->time_s / std::max<uint64_t>(use->count, 1))}});
  }
  if (rows.empty()) return;
  out.heading("Kokkos kernels, summed over ranks");
  out.table({{"label", Column::name}, {"kind", Column::name}, {"count"}, {"time"}, {"each"}}, rows,
            8);
}

void write_deep_copies(const KokkosProfile& kokkos, TextWriter& out) {
  std::vector<Row> rows;
  for (const auto& [spaces, copies] : kokkos.copies) {
    const std::optional<double> rate = copies.bytes_per_s();
    rows.push_back({{spaces.first, spaces.second, count_text(copies.count),
                     bytes_text(copies.bytes), copies.time_s ? seconds_text(*copies.time_s) : "-",
                     rate ? bytes_text(*rate) + "/s" : "-"}});
    if (!copies.time_s) {
      rows.back().details = {"not timed: they may outlast their calls, and were not traced"};
    }
  }
  if (rows.empty()) return;
  out.heading("Deep copies, summed over ranks");
  out.table(
      {{"from", Column::name}, {"to", Column::name}, {"count"}, {"bytes"}, {"time"}, {"bandwidth"}},
      rows);
}

}  // namespace

void write_kokkos_summary(const analysis::Result& result, TextWriter& out) {
  const analysis::KokkosKernels kernels = analysis::kernels_of(result.kokkos);
  if (kernels.by_time.empty()) return;
  std::string line = fmt::format("Kokkos: {} kernel{}", count_text(kernels.launches),
                                 kernels.launches == 1 ? "" : "s");
  // A share of the few kernels that were timed would mislead.
  const bool lacks_times = std::ranges::any_of(kernels.by_time, [](const auto& kernel) {
    return kernel.second->partly_timed && kernel.second->time_s == 0;
  });
  if (kernels.time_s > 0 && !lacks_times) {
    const auto& [label, use] = kernels.by_time.front();
    line += fmt::format(", {} of their time in {}", percent_text(use->time_s / kernels.time_s),
                        shorten(printable(label), 40));
  }
  if (const auto fullest = analysis::fullest_spaces(result.memory); !fullest.empty()) {
    line += fmt::format("; peak {} in {}", bytes_text(fullest[0]->peak_bytes), fullest[0]->space);
  }
  out.paragraph(line, 2, Style::plain, 2);
}

void write_kokkos_sections(const KokkosProfile& kokkos, TextWriter& out) {
  write_kokkos_kernels(kokkos, out);
  write_deep_copies(kokkos, out);
}

void write_kokkos_keys(const KokkosProfile& kokkos, JsonWriter& json) {
  json.rows("kokkos_labels", kokkos.labels, [&](const auto& entry) {
    const KokkosUse& use = entry.second;
    const bool has_time = !use.partly_timed || use.time_s > 0;
    json.field("name", entry.first)
        .field("kinds", kind_names(use))
        .field("count", use.count)
        .field("time_s", has_time ? std::optional(use.time_s) : std::nullopt);
  });
  json.rows("deep_copies", kokkos.copies, [&](const auto& entry) {
    json.field("from", entry.first.first)
        .field("to", entry.first.second)
        .field("count", entry.second.count)
        .field("bytes", entry.second.bytes)
        .field("time_s", entry.second.time_s)
        .field("bytes_per_s", entry.second.bytes_per_s());
  });
  json.rows("kokkos_metadata", kokkos.metadata, [&](const auto& entry) {
    json.field("key", entry.first.first)
        .field("value", entry.first.second)
        .field("ranks", entry.second);
  });
}

}  // namespace lagline::views
