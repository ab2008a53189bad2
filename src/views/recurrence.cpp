// The report of many runs.
#include <fmt/format.h>

#include <algorithm>

#include "views/comparison.h"
#include "views/scaling.h"
#include "views/table/json.h"
#include "views/table/shown.h"
#include "views/views.h"

namespace lagline::views {
namespace {

using analysis::Offender;
using analysis::Recurrence;

void describe_tally(const analysis::CauseTally& tally, Fields& row) {
  row.add("cause", kWord, tally.cause, "An incident's cause or a finding's kind");
  row.add("runs", kCount, tally.runs, "The runs that it slowed");
  row.add("lost_s", kSeconds, tally.lost_s, "What they lost to it");
}

void describe_offender(const Offender& offender, const Recurrence& recurrence, Fields& row) {
  const auto& [host, gpu] = offender.machine;
  std::vector<std::string_view> runs;
  runs.reserve(offender.runs.size());
  for (const size_t run : offender.runs) runs.emplace_back(recurrence.runs[run].folder);
  const std::string& worst = recurrence.runs[offender.worst_run].folder;
  row.add("host", kName, host, "The host",
          {.heading = "who", .mark = gpu.empty() ? "" : "a GPU of "});
  row.add("gpu", kName, unless_empty(gpu), "One of its GPUs, or null for the host itself",
          {.mark = (offender.model.empty() ? "GPU" : offender.model) + " "});
  row.add("gpu_name", kName, unless_empty(offender.model), "That GPU's model");
  row.add("runs_blamed", kWord, runs.size(), "The runs that it slowed",
          {.heading = "in its runs",
           .text = count_text(runs.size()) + " of " + count_text(offender.runs_used)});
  row.add("runs_used", kCount, offender.runs_used, "The runs that used it");
  row.add("lost_s", kSeconds, offender.lost_s, "What the jobs lost to it");
  row.list("causes", "Largest loss first", {offender.causes, describe_tally});
  row.add("runs", kName, runs, "The folders of those that it slowed");
  row.add("worst_run", kName, worst, "The one that lost most", {.mark = "worst in "});

  std::vector<std::string> causes;
  causes.reserve(offender.causes.size());
  for (const auto& [cause, count, lost_s] : offender.causes) {
    causes.push_back(
        fmt::format("{} in {} ({})", cause, counted(count, "run"), seconds_text(lost_s)));
  }
  row.show("why", kWord, causes.empty() ? "" : offender.causes[0].cause);
  row.show("all causes", kName, causes.size() > 1 ? joined(causes, ", ") : "");
}

void describe_digest(const analysis::RunDigest& run, Fields& row) {
  row.add("run", kName, run.folder, "Its folder");
  row.add("program", kName, run.program, "The program's name");
  row.add("complete", kFlag, run.complete, "As in its own report");
  row.add("start_unix_s", kSeconds, run.start_unix_s, "When it began");
  row.add("wall_s", kSeconds, run.wall_s, "Its length");
  row.add("rank_count", kCount, run.ranks, "Its ranks");
  row.add("host_count", kCount, run.hosts, "Its hosts");
  row.add("lost_s", kSeconds, run.lost_s, "To causes that are witnessed against a machine");
}

void describe_skipped(const analysis::SkippedRun& run, Fields& row) {
  row.add("run", kName, run.folder, "Its folder");
  row.add("reason", kName, run.reason, "Why");
}

void write_next_steps(const Recurrence& recurrence, TextWriter& out) {
  if (recurrence.culprits.empty()) return;
  std::vector<std::string> hosts;
  hosts.reserve(recurrence.culprits.size());
  for (const Offender& culprit : recurrence.culprits) {
    hosts.push_back(culprit.machine.host);
  }
  out.blank_line();
  out.unbroken("  hosts to look at: " + hosts_text(hosts, SIZE_MAX));
  out.unbroken("  next: lagline report " +
               shell_word(recurrence.runs[recurrence.culprits[0].worst_run].folder));
}

}  // namespace

void describe_recurrence(const Recurrence& recurrence, Fields& report) {
  report.add("schema", kId, 1, "Keys may be added while it stays 1");
  report.add("host_count", kCount, recurrence.hosts, "The hosts of all runs");
  report.add("gpu_count", kCount, recurrence.gpus, "Their GPUs");
  report.add("wall_s", kSeconds, recurrence.wall_s, "The runs' length in all");
  report.add("lost_s", kSeconds, recurrence.lost_s, "What machines cost them");
  const auto add = [&](const char* key, const char* title, const auto& offenders, size_t most) {
    const Table table(offenders, [&](const Offender& offender, Fields& row) {
      describe_offender(offender, recurrence, row);
    });
    report.list(key, title, table);
    report.exhibit(table, {.title = title,
                           .columns = {"lost_s", "runs_blamed", "host", "why"},
                           .details = {"gpu", "all causes", "worst_run"},
                           .most = most,
                           .style = Style::strong});
  };
  add("culprits", "Culprits again and again", recurrence.culprits, 20);
  add("suspects", "Slow again and again, but the cause may be the program's", recurrence.suspects,
      6);
  add("culprits_once", "Culprits once", recurrence.culprits_once, 3);
  report.list("runs", "The runs that were read", {recurrence.runs, describe_digest});
  report.list("scaling", "Each program that ran at several sizes",
              {recurrence.scaling, describe_study});
  report.list("skipped", "Those that were not", {recurrence.skipped, describe_skipped});
}

std::string recurrence_headline(const Recurrence& recurrence) {
  return fmt::format("{} on {}{}, {} in all; machines cost them {}",
                     counted(recurrence.runs.size(), "run"), counted(recurrence.hosts, "host"),
                     recurrence.gpus > 0 ? " with " + counted(recurrence.gpus, "GPU") : "",
                     seconds_text(recurrence.wall_s), seconds_text(recurrence.lost_s));
}

void write_recurrence_text(const Recurrence& recurrence, std::FILE* file, bool all_rows) {
  TextWriter out(file, all_rows);
  for (const analysis::ScalingStudy& study : recurrence.scaling) {
    out.paragraph("lagline: " + scaling_headline(study), 0, Style::strong, 2);
    write_exhibits([&](Fields& report) { exhibit_study(study, report); }, out);
    out.blank_line();
  }
  out.paragraph("lagline: " + recurrence_headline(recurrence), 0, Style::strong);
  const auto differs = [&](const analysis::RunDigest& run) {
    return run.ranks != recurrence.runs.front().ranks;
  };
  if (recurrence.scaling.empty() && std::ranges::any_of(recurrence.runs, differs))
    out.paragraph(kNoScaling);
  for (const analysis::SkippedRun& run : recurrence.skipped) {
    out.paragraph(fmt::format("skipped {}: {}", run.folder, run.reason), 2, Style::alarm, 2);
  }
  const size_t incomplete =
      std::ranges::count(recurrence.runs, false, &analysis::RunDigest::complete);
  if (incomplete > 0) {
    out.paragraph(fmt::format("incomplete, and counted as far as recorded{}: {}",
                              recurrence.scaling.empty() ? "" : " but not for scaling",
                              counted(incomplete, "run")));
  }
  if (recurrence.culprits.empty())
    out.paragraph("no host or GPU was a culprit in more than one run");
  write_exhibits([&](Fields& report) { describe_recurrence(recurrence, report); }, out);
  write_next_steps(recurrence, out);
}

void write_recurrence_json(const Recurrence& recurrence, std::FILE* file) {
  write_json_of([&](Fields& report) { describe_recurrence(recurrence, report); }, file);
}

}  // namespace lagline::views
