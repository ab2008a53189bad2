// The memory that a program allocated by name, through Kokkos.
#include <algorithm>

#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::SpaceUse;
using analysis::ViewUse;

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
  if (use.never_freed)
    return row.list("never_freed", "At the end", {*use.never_freed, describe_view});
  row.add("never_freed", kName, {}, "A list like `at_peak`; null unless the rank ended normally");
}

void describe_memory(const Result& result, Fields& report) {
  report.list("memory", "Each rank's Kokkos memory spaces", {result.memory, describe_space});
  const std::vector<const SpaceUse*> fullest = analysis::fullest_spaces(result.memory);
  const auto with_curve = [&](const SpaceUse* use, Fields& row) {
    describe_space(*use, row);
    row.show("over the run", kWord, memory_curve(*use, result.wall_s));
  };
  report.exhibit({fullest, with_curve}, {.title = "Memory spaces, each on its fullest rank",
                                         .columns = {"space", "rank", "allocations", "peak_bytes",
                                                     "peak_s", "over the run"}});
  for (const SpaceUse* use : fullest) {
    const auto with_share = [&](const ViewUse& view, Fields& row) {
      describe_view(view, row);
      row.show("share", kShare, view.bytes / std::max<double>(use->peak_bytes, 1));
    };
    report.exhibit({use->at_peak, with_share}, {.title = "Views alive at the peak of " + use->space,
                                                .columns = {"label", "count", "bytes", "share"},
                                                .most = 6});
  }
  const auto describe_leak = [](const analysis::Leak& leak, Fields& row) {
    describe_view(leak.view, row);
    row.show("space", kName, leak.space);
    row.show("ranks", kRanks, leak.ranks);
  };
  report.exhibit({analysis::leaks_of(result.memory), describe_leak},
                 {.title = "Views never freed, summed over ranks",
                  .columns = {"label", "space", "count", "bytes", "ranks"},
                  .most = 6});
}

}  // namespace lagline::views
