// Kokkos's kernels, copies and memory spaces.
#include <fmt/format.h>

#include <algorithm>

#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::SpaceUse;
using analysis::ViewUse;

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
  report.exhibit(table, {.section = "Memory",
                         .title = "Deep copies, summed over ranks",
                         .columns = {"from", "to", "count", "bytes", "time_s", "bytes_per_s"},
                         .details = {"note"},
                         .wide = {"note"}});
}

void describe_metadata(const analysis::KokkosProfile& kokkos, Fields& report) {
  const Table table(entries_of(kokkos.metadata), [](const auto& entry, Fields& row) {
    row.add("key", kName, entry.first.first, "As the program declared it");
    row.add("value", kName, entry.first.second, "The same");
    row.add("ranks", kRanks, entry.second, "The ranks that declared it");
  });
  report.list("kokkos_metadata", "Each key and value that was declared to Kokkos", table);
  report.exhibit(table, {.section = "Kokkos",
                         .title = "Metadata",
                         .columns = {"key", "value", "ranks"},
                         .medium = Medium::page,
                         .folded = true});
}

/// The use over the run, as a row of characters that get denser towards the peak.
std::string memory_curve(const SpaceUse& use, double wall_s) {
  constexpr size_t kWidth = 24;
  constexpr std::string_view kLevels = "_.:-=+*#";
  std::string curve;
  for (const uint64_t bytes : analysis::highest_levels(use, wall_s, kWidth)) {
    const double share = std::min(1.0, bytes / std::max<double>(use.peak_bytes, 1));
    curve += kLevels[static_cast<size_t>(std::ceil(share * (kLevels.size() - 1)))];
  }
  return curve;
}

void describe_view(const ViewUse& view, Fields& row) {
  row.add("label", kName, view.label, "`(other)` stands for the rest of a long list");
  row.add("count", kCount, view.count, "Allocations with this label");
  row.add("bytes", kBytes, view.bytes, "Their size in all");
}

void describe_memory(const Result& result, Fields& report) {
  const Table spaces(result.memory, describe_space);
  report.list("memory", "Each rank's Kokkos memory spaces", spaces);
  const std::vector<const SpaceUse*> fullest = analysis::fullest_spaces(result.memory);
  const auto with_curve = [&](const SpaceUse* use, Fields& row) {
    describe_space(*use, row);
    row.show("over the run", kWord, memory_curve(*use, result.wall_s));
  };
  report.exhibit({fullest, with_curve}, {.title = "Memory spaces, each on its fullest rank",
                                         .columns = {"space", "rank", "allocations", "peak_bytes",
                                                     "peak_s", "over the run"},
                                         .medium = Medium::text});
  for (const SpaceUse* use : fullest) {
    const auto with_share = [&](const ViewUse& view, Fields& row) {
      describe_view(view, row);
      row.show("share", kShare, view.bytes / std::max<double>(use->peak_bytes, 1));
    };
    report.exhibit({use->at_peak, with_share}, {.section = "Memory",
                                                .title = "Views alive at the peak of " + use->space,
                                                .columns = {"label", "count", "bytes", "share"},
                                                .most = 6});
  }
  const auto describe_leak = [](const analysis::Leak& leak, Fields& row) {
    describe_view(leak.view, row);
    row.show("space", kName, leak.space);
    row.show("ranks", kRanks, leak.ranks);
  };
  report.exhibit({analysis::leaks_of(result.memory), describe_leak},
                 {.section = "Memory",
                  .title = "Views never freed, summed over ranks",
                  .columns = {"label", "space", "count", "bytes", "ranks"},
                  .most = 6});
  report.exhibit(spaces, {.section = "Memory",
                          .title = "Spaces by rank",
                          .columns = {"rank", "space", "peak_bytes", "peak_s", "allocations"},
                          .medium = Medium::page,
                          .folded = true});
}

}  // namespace

void describe_space(const SpaceUse& use, Fields& row) {
  row.add("rank", kId, use.rank, "The rank that used it");
  row.add("space", kName, use.space, "Its name");
  row.add("peak_bytes", kBytes, use.peak_bytes, "The most that it held");
  row.add("peak_s", kSeconds, use.peak_s, "When", {.heading = "at"});
  row.add("allocations", kCount, use.allocations, "How many were made");
  row.add("untracked", kCount, use.untracked, "Those not followed; sizes are then lower bounds");
  row.add("times_s", kSeconds, use.times_s, "The instants of its curve");
  row.add("bytes", kBytes, use.bytes, "What it held from each of those on");
  row.list("at_peak", "The views alive at the peak, largest first", {use.at_peak, describe_view});
  if (use.never_freed) return row.list("never_freed", "", {*use.never_freed, describe_view});
  row.add("never_freed", kName, {}, "A list like `at_peak`; null unless the rank ended normally");
}

void describe_kokkos(const Result& result, Fields& report) {
  const Table labels(entries_of(result.kokkos.labels), describe_label);
  report.list("kokkos_labels", "Each [Kokkos](kokkos.md) label, summed over ranks", labels);
  report.exhibit(labels, {.section = "Kokkos",
                          .title = "Kokkos kernels, summed over ranks",
                          .columns = {"name", "kinds", "count", "time_s", "each"},
                          .largest = "time_s",
                          .most = 8});
  describe_copies(result.kokkos, report);
  describe_metadata(result.kokkos, report);
  describe_memory(result, report);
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
