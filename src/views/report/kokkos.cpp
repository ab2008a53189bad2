// Kokkos's kernels, copies and metadata.
#include <fmt/format.h>

#include <algorithm>

#include "views/report/report.h"

namespace lagline::views {
namespace {

void describe_label(const std::pair<std::string, analysis::KokkosUse>& entry, Fields& row) {
  const auto& [label, use] = entry;
  std::vector<std::string_view> kinds;
  kinds.reserve(use.kinds.size());
  for (const auto kind : use.kinds)
    kinds.push_back(format::kKokkosKindNames[static_cast<size_t>(kind)]);
  const double time_s = use.partly_timed && use.time_s <= 0 ? NAN : use.time_s;
  const Look estimate{.mark = use.partly_timed ? "~" : ""};
  row.add("name", kName, label, "The label", {.heading = "label"});
  row.add("kinds", kName, kinds, "How the program uses it", {.heading = "kind"});
  row.add("count", kCount, use.count, "How often");
  row.add("time_s", kSeconds, time_s, "Null for work on a device that was not traced", estimate);
  row.show("each", kSeconds, time_s / std::max<uint64_t>(use.count, 1), estimate);
  row.hidden = !use.is_kernel();
}

void describe_copies(const analysis::KokkosProfile& kokkos, Fields& report) {
  const Table table(entries_of(kokkos.copies), [](const auto& entry, Fields& row) {
    const auto& [spaces, copies] = entry;
    row.add("from", kName, spaces.first, "The source's memory space; `Scalar` for a fill");
    row.add("to", kName, spaces.second, "The destination's");
    row.add("count", kCount, copies.count, "How many");
    row.add("bytes", kBytes, copies.bytes, "Their size in all");
    row.add("time_s", kSeconds, copies.time_s, "Null if one may have outlasted its call");
    row.add("bytes_per_s", kBytesPerSecond, copies.bytes_per_s(), "`bytes` over `time_s`",
            {.heading = "bandwidth"});
    row.show("note", kName,
             copies.time_s ? "" : "not timed: they may outlast their calls, and were not traced");
  });
  report.list("deep_copies", "Kokkos's, for each pair of spaces, summed over ranks", table);
  report.exhibit(table, {.title = "Deep copies, summed over ranks",
                         .columns = {"from", "to", "count", "bytes", "time_s", "bytes_per_s"},
                         .details = {"note"}});
}

void describe_metadata(
    const std::pair<std::pair<std::string, std::string>, std::vector<int>>& entry, Fields& row) {
  row.add("key", kName, entry.first.first, "As the program declared it");
  row.add("value", kName, entry.first.second, "The same");
  row.add("ranks", kRanks, entry.second, "The ranks that declared it");
}

}  // namespace

void describe_kokkos(const Result& result, Fields& report) {
  const Table labels(entries_of(result.kokkos.labels), describe_label);
  report.list("kokkos_labels", "Each [Kokkos](kokkos.md) label, summed over ranks", labels);
  report.exhibit(labels, {.title = "Kokkos kernels, summed over ranks",
                          .columns = {"name", "kinds", "count", "time_s", "each"},
                          .largest = "time_s",
                          .most = 8});
  describe_copies(result.kokkos, report);
  report.list("kokkos_metadata", "Each key and value that was declared to Kokkos",
              {entries_of(result.kokkos.metadata), describe_metadata});
}

void write_kokkos_summary(const Result& result, TextWriter& out) {
  const analysis::KokkosKernels kernels = analysis::kernels_of(result.kokkos);
  if (kernels.by_time.empty()) return;
  std::string line = "Kokkos: " + counted(kernels.launches, "kernel");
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

}  // namespace lagline::views
