// File I/O.
#include <fmt/format.h>

#include <algorithm>

#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::FileFamily;
using analysis::FileUse;
using analysis::IoKind;

void describe_file(const FileUse& file, Fields& row) {
  constexpr const char* kScopes[] = {"file", "pattern", "rest", "by-name"};
  const analysis::IoSums& sums = file.sums;
  row.add("path", kName, file.path,
          "Absolute and without symbolic links, as it was when the file was opened",
          {.heading = "file"});
  row.add("scope", kWord, kScopes[static_cast<size_t>(file.scope)],
          "`file`; `pattern` for files past a limit, with `#` for digits and `*` for any name; "
          "`rest`; `by-name`");
  row.add("mpi_io", kFlag, sums.mpi_io, "Whether it was opened through MPI-IO");
  row.add("time_s", kSeconds, sums.time_s(), "In its system calls");
  row.add("calls", kCount, sums.calls(), "Their number");
  row.add("bytes", kBytes, sums.bytes(), "Read and written");
  row.add("read_bytes", kAnyBytes, sums.of(IoKind::read).bytes, "Read");
  row.add("write_bytes", kAnyBytes, sums.of(IoKind::write).bytes, "Written",
          {.heading = "written"});
  row.add("bytes_per_s", kBytesPerSecond, file.bytes_per_s(),
          "`bytes` over `slowest_s`, with opening, syncing and closing. Without a sync, this is "
          "the speed of the page cache.",
          {.heading = "bandwidth"});
  row.add("rank_count", kCount, file.ranks, "How many ranks used it", {.heading = "ranks"});
  row.add("slowest_rank", kId, file.slowest_rank, "The one that spent most time on it");
  row.add("slowest_s", kSeconds, file.slowest_s, "That rank's time", {.heading = "its time"});
  size_t kind = 0;
  for (const std::string name : {"read", "write", "sync", "open", "metadata"}) {
    row.add(name + "_calls", kCount, sums.kinds[kind].count, "System calls of this kind");
    row.add(name + "_s", kSeconds, sums.kinds[kind++].time_s, "Their time");
  }
}

void describe_family(const FileFamily& family, Fields& row) {
  FileUse use = family.use;
  if (family.files > 1) use.path += fmt::format(" ({})", count_text(family.files));
  describe_file(use, row);
}

}  // namespace

void describe_files(const Result& result, Fields& report) {
  const Table files(result.io.files, describe_file);
  report.list("files", "Each [path](io.md), summed over ranks, most time first", files);
  const auto is_shared = [](const FileUse& file) { return file.ranks > 1; };
  const bool summed = std::ranges::any_of(result.io.files, is_shared);
  report.exhibit(
      report.all_rows ? files : Table(result.io.families, describe_family),
      {.title = summed ? "Files, summed over ranks" : "Files",
       .columns = {"path", "time_s", "calls", "read_bytes", "write_bytes", "bytes_per_s"},
       .most = 8});
}

void write_file_summary(const Result& result, TextWriter& out) {
  constexpr double kLeastShare = 0.05;
  constexpr double kLeastS = 0.05;
  if (result.io.families.empty()) return;
  const FileFamily& top = result.io.families.front();
  if (top.use.slowest_s < std::max(kLeastS, kLeastShare * result.wall_s)) return;
  std::string text =
      fmt::format("most I/O: {} on {}", seconds_text(top.use.slowest_s), top.use.path);
  if (top.files > 1) text += fmt::format(" ({} files)", count_text(top.files));
  if (const std::optional<double> rate = top.use.bytes_per_s()) {
    text += fmt::format(", {} at {}/s", bytes_text(top.use.sums.bytes()), bytes_text(*rate));
  }
  out.paragraph(text, 2, Style::plain, 2);
}

}  // namespace lagline::views
