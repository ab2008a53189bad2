// A job that stands still.
#include <fmt/format.h>

#include "views/report/report.h"
#include "views/views.h"

namespace lagline::views {
namespace {

using analysis::Hang;
using analysis::HangGroup;

constexpr std::string_view kHangKinds[] = {"straggler", "mismatch", "deadlock", "gpu", "unknown"};

std::string callers_text(const analysis::Where& where) {
  constexpr size_t kMostFrames = 4;
  std::vector<std::string> frames;
  for (const analysis::Frame& frame : where.stack) {
    if (frames.size() == kMostFrames) break;
    const std::string name = shorten(printable(frame.function), 50);
    frames.push_back(frame.file.empty()
                         ? name
                         : fmt::format("{} ({}:{})", name, file_name(frame.file), frame.line));
  }
  return joined(frames, " < ");
}

void describe_group(const HangGroup& group, Fields& row) {
  row.add("ranks", kRanks, group.ranks, "Those that stand here");
  row.add("doing", kName, group.doing, "Such as `in MPI_Recv`, `computing` or `stuck on a pipe`");
  row.add("waits_for", kRanks, group.awaited, "The first few ranks that they await");
  add_where(group.where, row);
}

void describe_standing_group(const HangGroup& group, Fields& row) {
  row.show("ranks", kRanks, group.ranks);
  row.show("doing", kName, group.doing);
  row.show("waiting for", kRanks, group.awaited);
  row.show("at", kName, callers_text(group.where));
}

}  // namespace

std::string ending_of_waiting(const Result& result, const Hang& hang) {
  if (!hang.process.empty())
    return fmt::format("the ranks have ended, and {} is {}", printable(hang.process),
                       hang.groups[0].doing);
  const bool has_one_host = std::ranges::all_of(
      result.ranks, [&](const analysis::Rank& rank) { return rank.host == result.ranks[0].host; });
  const std::string ranks = has_one_host ? ranks_text(hang.culprits)
                                         : ranks_by_host_text(result, hang.step, hang.culprits);
  const bool is_one = hang.culprits.size() == 1;
  switch (hang.kind) {
    case Hang::Kind::straggler:
      if (result.ranks.size() == 1) return "it is " + hang.groups[0].doing;
      if (hang.groups[0].ranks.size() < hang.culprits.size())
        return "the waiting leads back to " + ranks;
      return fmt::format("the waiting leads back to {}, which {} {}", ranks, is_one ? "is" : "are",
                         hang.groups[0].doing);
    case Hang::Kind::mismatch:
      return fmt::format("the calls of {} do not match", ranks);
    case Hang::Kind::deadlock:
      return is_one ? ranks + " waits for itself: a deadlock"
                    : ranks + " wait for each other: a deadlock";
    case Hang::Kind::gpu:
      return fmt::format("a kernel or a transfer does not end on the GPU{} of {}",
                         is_one ? "" : "s", ranks);
    case Hang::Kind::unknown:
      break;
  }
  return "all ranks wait, and nothing shows for whom";
}

void exhibit_hang(const Hang& hang, size_t most, Fields& report) {
  report.exhibit({hang.groups, describe_standing_group},
                 {.title = "Where the ranks stand, the odd ones first",
                  .columns = {"ranks", "doing", "waiting for", "at"},
                  .most = most});
}

void write_hang(const Result& result, TextWriter& out, size_t most_groups) {
  const Hang& hang = *result.standstill.hang;
  out.paragraph(ending_of_waiting(result, hang), 2, Style::alarm, 2);
  for (const std::string& reason : hang.reasons) out.paragraph(reason, 2, Style::plain, 2);
  const bool tells_groups =
      hang.process.empty() && (result.ranks.size() > 1 || hang.kind != Hang::Kind::straggler);
  if (tells_groups) out.blank_line();
  const size_t shown = std::min(hang.groups.size(), most_groups);
  for (const HangGroup& group : std::span(hang.groups).first(shown)) {
    std::string text = fmt::format("{} {} {}", ranks_text(group.ranks),
                                   group.ranks.size() == 1 ? "is" : "are", group.doing);
    if (!group.awaited.empty()) text += ", waiting for " + ranks_text(group.awaited);
    if (tells_groups) out.paragraph(text, 2, Style::plain, 2);
    if (!group.where.stack.empty())
      out.paragraph("at " + callers_text(group.where), 4, Style::plain, 2);
  }
  size_t others = 0;
  for (const HangGroup& group : std::span(hang.groups).subspan(shown)) others += group.ranks.size();
  if (others > 0) {
    out.paragraph(fmt::format("and {} at {}", counted(others, "more rank"),
                              counted(hang.groups.size() - shown, "place")));
  }
}

void write_hang_report(const Result& result, std::FILE* file) {
  constexpr size_t kGroupsOnScreen = 5;
  TextWriter out(file);
  out.paragraph(fmt::format("lagline: the job has made no progress for {}",
                            seconds_text(result.standstill.hang->still_s)),
                0, Style::strong);
  write_hang(result, out, kGroupsOnScreen);
  std::fflush(file);
}

void describe_hang(const Result& result, Fields& report) {
  static const Hang kNone;
  const Hang& hang = result.standstill.hang ? *result.standstill.hang : kNone;
  const auto describe = [&](Fields& row) {
    row.add("still_s", kSeconds, hang.still_s, "For how long it had made no progress");
    row.add("kind", kName, std::string(kHangKinds[static_cast<size_t>(hang.kind)]),
            "`straggler`, `mismatch`, `deadlock`, `gpu` or `unknown`");
    row.add("culprits", kRanks, hang.culprits, "The ranks at which the waiting ends");
    row.add("process", kName, unless_empty(hang.process),
            "What hangs, if it is no rank but a later step of a script");
    row.add("reason", kName, unless_empty(joined(hang.reasons, "; ")), "What shows why");
    row.list("groups", "Ranks that do the same at one place, the odd ones first",
             Table(hang.groups, describe_group));
  };
  report.object("hang", "Only for a job that [stood still](hangs.md) when it last wrote.", describe,
                {.absent = !result.standstill.hang});
}

}  // namespace lagline::views
