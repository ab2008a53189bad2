#include "views/scaling.h"

#include <fmt/format.h>

#include "views/comparison.h"

namespace lagline::views {
namespace {

using analysis::ScalingPoint;
using analysis::ScalingStudy;

void describe_point(const ScalingPoint& point, Fields& row) {
  row.add("cores", kCount, point.cores(), "Ranks times threads");
  row.add("ranks", kCount, point.ranks, "Of each run");
  row.add("threads", kCount, point.threads, "Those of a rank that share its work and have a core");
  row.add("runs", kCount, point.runs, "The times are means over them");
  row.add("wall_s", kSeconds, point.wall_s, "A run's length", {.heading = "time"});
  row.add("ideal_s", kSeconds, point.ideal_s, "The same, if it scaled perfectly");
  row.add("speed_up", kRatio, point.speed_up, "Over the smallest size", {.heading = "speed-up"});
  row.add("efficiency", kShare, point.efficiency, "`ideal_s` over `wall_s`");
  row.add("inner_efficiency", kShare, point.inner_efficiency, "The same, without start and end",
          {.heading = "without start and end"});
  row.add("start_and_end_s", kSeconds, point.start_and_end_s, "Of `wall_s`, as are the next three");
  row.add("work_s", kSeconds, point.work_s, "If nothing were lost");
  row.add("transfer_s", kSeconds, point.transfer_s, "Messages, after all sides were ready");
  row.add("losses_s", kSeconds, point.losses_s, "Waiting and waste");
  row.add("largest_loss", kWord, unless_empty(point.largest_loss), "Its largest part");
}

}  // namespace

std::string scaling_headline(const ScalingStudy& study) {
  const ScalingPoint& last = study.points.back();
  return fmt::format("{} {} {:.1f} times as fast on {} as on {}: {} efficient, if the work {}",
                     study.program, study.is_weak ? "works" : "runs", last.speed_up,
                     counted(last.cores(), "core"), study.points.front().cores(),
                     percent_text(last.efficiency),
                     study.is_weak ? "grew with the cores" : "was the same");
}

void describe_study(const ScalingStudy& study, Fields& row) {
  row.add("program", kName, study.program, "The program's name");
  row.add("kind", kWord, study.is_weak ? "weak" : "strong", "`weak` with `--weak`");
  row.show("headline", kName, scaling_headline(study));
  row.list("points", "Each size, fewest cores first", {study.points, describe_point});
  row.list("limits", "What takes longer than it ideally would", {study.limits, describe_path});
}

void exhibit_study(const ScalingStudy& study, Fields& report) {
  const Table points(study.points, describe_point);
  report.exhibit(points, {.title = fmt::format("{} scaling", study.is_weak ? "Weak" : "Strong"),
                          .columns = {"ranks", "threads", "runs", "wall_s", "speed_up",
                                      "efficiency", "inner_efficiency"},
                          .most = SIZE_MAX});
  const Table limits(study.limits, [](const analysis::ChangedPath& path, Fields& row) {
    describe_path(path, row);
    row.show("too long by", kSeconds, path.change_s());
    row.show("ideal", kSeconds, path.before_s);
    row.show("kind", kWord, path.is_waiting ? "waiting" : "code");
  });
  report.exhibit(limits, {.title = fmt::format("What stops the scaling at {}",
                                               counted(study.points.back().cores(), "core")),
                          .columns = {"too long by", "ideal", "kind", "what"},
                          .details = {"called from"},
                          .most = 6});
  report.exhibit(points, {.title = "Where the time goes",
                          .columns = {"cores", "start_and_end_s", "work_s", "transfer_s",
                                      "losses_s", "largest_loss"},
                          .most = SIZE_MAX});
}

}  // namespace lagline::views
