// The job's outer loop.
#include <fmt/format.h>

#include <cmath>

#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::Loop;

/// Less is the noise of any machine.
constexpr double kNotableChange = 0.15;
constexpr double kNotableSlowShare = 0.02;

std::string steps_text(const Loop& loop) {
  std::string text =
      fmt::format("{} of {}", counted(loop.count, "step"), seconds_text(loop.median_s));
  if (loop.p99_s > (1 + kNotableChange) * loop.median_s) {
    text += fmt::format(" (slowest{} {})", loop.measured >= 100 ? " 1% over" : "",
                        seconds_text(loop.p99_s));
  }
  if (std::abs(loop.late_s - loop.early_s) > kNotableChange * loop.median_s) {
    text += fmt::format(", at first {} and in the end {}", seconds_text(loop.early_s),
                        seconds_text(loop.late_s));
  }
  return text;
}

std::string slow_steps_text(const Loop& loop) {
  if (loop.slow.empty()) return "";
  const std::string text =
      fmt::format("{} of the steps are slow, by {} in all", percent_text(loop.slow_share),
                  seconds_text(loop.slow_extra_s));
  return loop.slow_evidence.empty() ? text
                                    : fmt::format("{}; in those, {}", text, loop.slow_evidence);
}

void describe_loop(const Loop& loop, Fields& row) {
  row.add("count", kCount, loop.count, "All steps");
  row.add("median_s", kSeconds, loop.median_s, "Of those that were measured");
  row.add("p99_s", kSeconds, loop.p99_s, "The slowest 1% took at least this long");
  row.add("measured", kCount, loop.measured, "Up to 70 a second, and not the first steps' set-up");
  row.add("start_s", kSeconds, loop.start_s, "When that set-up was over");
  row.add("end_s", kSeconds, loop.end_s, "The time of the last step");
  row.add("early_median_s", kSeconds, loop.early_s, "Of the first quarter of the steps");
  row.add("late_median_s", kSeconds, loop.late_s, "Of the last quarter");
  row.add("rank", kId, loop.rank, "The rank on which they were seen");
  row.object(
      "slow", "The steps that took half as long again as those around them", [&](Fields& slow) {
        slow.add("share", kShare, loop.slow_share, "Of all steps");
        slow.add("extra_s", kSeconds, loop.slow_extra_s, "By how much they took longer in all");
        slow.add("evidence", kName, unless_empty(loop.slow_evidence),
                 "What they had that the others did not");
        add_where(loop.slow_where, slow);
      });
}

}  // namespace

void describe_steps(const Result& result, Fields& report) {
  const Loop loop = result.loop.value_or(Loop{});
  report.object("steps", "The job's [outer loop](steps.md). Absent if none was found.",
                [&](Fields& row) { describe_loop(loop, row); }, {.absent = !result.loop});
  if (loop.slow.empty() || loop.slow_extra_s < kNotableSlowShare * result.wall_s) return;
  report.exhibit(no_rows(), {.title = "Slow steps", .notes = {slow_steps_text(loop)}});
}

void write_step_summary(const Result& result, TextWriter& out) {
  // A loop in the start or the end of a run is not what its user calls steps.
  if (!result.loop ||
      (!result.loop->is_training && result.loop->end_s - result.loop->start_s < result.wall_s / 4))
    return;
  std::string text = steps_text(*result.loop);
  if (result.loop->is_training && !result.start_up)
    text += fmt::format(", after {} of start-up", seconds_text(result.loop->start_s));
  out.paragraph(text, 2, Style::plain, 2);
}

}  // namespace lagline::views
