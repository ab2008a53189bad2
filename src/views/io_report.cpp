#include "views/io_report.h"

#include <fmt/format.h>

#include "views/words.h"

namespace lagline::views {
namespace {

using analysis::FileFamily;
using analysis::FileUse;
using analysis::IoKind;

std::string family_text(const FileFamily& family) {
  return family.use.path + (family.files > 1 ? fmt::format(" ({})", count_text(family.files)) : "");
}

Row file_row(std::string name, const FileUse& file) {
  const auto moved = [&](IoKind kind) {
    return file.sums.of(kind).bytes > 0 ? bytes_text(file.sums.of(kind).bytes) : "-";
  };
  const std::optional<double> rate = file.bytes_per_s();
  return {{std::move(name), seconds_text(file.sums.time_s()), count_text(file.sums.calls()),
           moved(IoKind::read), moved(IoKind::write), rate ? bytes_text(*rate) + "/s" : "-"}};
}

}  // namespace

void write_io_summary(const analysis::Result& result, TextWriter& out) {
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

void write_io_section(const analysis::IoProfile& io, TextWriter& out) {
  constexpr size_t kMostRows = 8;
  if (io.files.empty()) return;
  std::vector<Row> rows;
  if (out.all_rows()) {
    for (const FileUse& file : io.files) rows.push_back(file_row(file.path, file));
  } else {
    for (const FileFamily& family : io.families) {
      rows.push_back(file_row(family_text(family), family.use));
    }
  }
  const auto is_shared = [](const FileUse& file) { return file.ranks > 1; };
  out.heading(std::ranges::any_of(io.files, is_shared) ? "Files, summed over ranks" : "Files");
  out.table({{"file", Column::name}, {"time"}, {"calls"}, {"read"}, {"written"}, {"bandwidth"}},
            std::move(rows), kMostRows);
}

void write_io_keys(const analysis::IoProfile& io, JsonWriter& json) {
  constexpr const char* kScopes[] = {"file", "pattern", "rest", "by-name"};
  constexpr const char* kKinds[] = {"read", "write", "sync", "open", "metadata"};
  json.rows("files", io.files, [&](const FileUse& file) {
    json.field("path", file.path)
        .field("scope", kScopes[static_cast<size_t>(file.scope)])
        .field("mpi_io", file.sums.mpi_io)
        .field("time_s", file.sums.time_s())
        .field("calls", file.sums.calls())
        .field("bytes", file.sums.bytes())
        .field("read_bytes", file.sums.of(IoKind::read).bytes)
        .field("write_bytes", file.sums.of(IoKind::write).bytes)
        .field("bytes_per_s", file.bytes_per_s())
        .field("rank_count", file.ranks)
        .field("slowest_rank", file.slowest_rank)
        .field("slowest_s", file.slowest_s);
    for (size_t kind = 0; kind < std::size(kKinds); ++kind) {
      json.field(fmt::format("{}_calls", kKinds[kind]), file.sums.kinds[kind].count)
          .field(fmt::format("{}_s", kKinds[kind]), file.sums.kinds[kind].time_s);
    }
  });
}

}  // namespace lagline::views
