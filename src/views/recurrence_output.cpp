// The report of many runs. docs/scale.md describes it.
#include <fmt/format.h>

#include <algorithm>

#include "views/hosts.h"
#include "views/words.h"

namespace lagline::views {
namespace {

using analysis::Offender;
using analysis::Recurrence;

std::string plural_text(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun, count == 1 ? "" : "s");
}

Row offender_row(const Offender& offender, const Recurrence& recurrence) {
  std::vector<std::string> causes;
  causes.reserve(offender.causes.size());
  for (const analysis::CauseTally& tally : offender.causes) {
    causes.push_back(fmt::format("{} in {} ({})", tally.cause, plural_text(tally.runs, "run"),
                                 seconds_text(tally.lost_s)));
  }
  const analysis::Machine& machine = offender.machine;
  Row row{
      {seconds_text(offender.lost_s),
       fmt::format("{} of {}", count_text(offender.runs.size()), count_text(offender.runs_used)),
       machine.gpu.empty() ? machine.host : "a GPU of " + machine.host, offender.causes[0].cause},
      {},
      Style::strong};
  if (!machine.gpu.empty()) {
    row.details.push_back(
        fmt::format("{} {}", offender.model.empty() ? "GPU" : offender.model, machine.gpu));
  }
  if (causes.size() > 1) row.details.push_back(fmt::format("{}", fmt::join(causes, ", ")));
  row.details.push_back("worst in " + recurrence.runs[offender.worst_run].folder);
  return row;
}

void write_offenders(std::string_view title, const std::vector<Offender>& offenders,
                     const Recurrence& recurrence, TextWriter& out, size_t most) {
  if (offenders.empty()) return;
  std::vector<Row> rows;
  rows.reserve(offenders.size());
  for (const Offender& offender : offenders) rows.push_back(offender_row(offender, recurrence));
  out.heading(title);
  out.table({{"lost", Column::word},
             {"in its runs", Column::word},
             {"who", Column::name},
             {"why", Column::word}},
            rows, most);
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

void put_offenders(std::string_view key, const std::vector<Offender>& offenders,
                   const Recurrence& recurrence, JsonWriter& json) {
  json.rows(key, offenders, [&](const Offender& offender) {
    json.field("host", offender.machine.host).text_or_null("gpu", offender.machine.gpu);
    json.text_or_null("gpu_name", offender.model);
    json.field("runs_blamed", offender.runs.size()).field("runs_used", offender.runs_used);
    json.field("lost_s", offender.lost_s);
    json.rows("causes", offender.causes, [&](const analysis::CauseTally& tally) {
      json.field("cause", tally.cause).field("runs", tally.runs).field("lost_s", tally.lost_s);
    });
    json.key("runs").array([&] {
      for (const size_t run : offender.runs) json.value(recurrence.runs[run].folder);
    });
    json.field("worst_run", recurrence.runs[offender.worst_run].folder);
  });
}

}  // namespace

void write_recurrence_text(const Recurrence& recurrence, std::FILE* file, bool all_rows) {
  TextWriter out(file, all_rows);
  out.paragraph(
      fmt::format("lagline: {} on {}{}, {} in all; machines cost them {}",
                  plural_text(recurrence.runs.size(), "run"), plural_text(recurrence.hosts, "host"),
                  recurrence.gpus > 0 ? " with " + plural_text(recurrence.gpus, "GPU") : "",
                  seconds_text(recurrence.wall_s), seconds_text(recurrence.lost_s)),
      0, Style::strong);
  for (const analysis::SkippedRun& run : recurrence.skipped) {
    out.paragraph(fmt::format("skipped {}: {}", run.folder, run.reason), 2, Style::alarm, 2);
  }
  const size_t incomplete =
      std::ranges::count(recurrence.runs, false, &analysis::RunDigest::complete);
  if (incomplete > 0) {
    out.paragraph(fmt::format("incomplete, and counted as far as recorded: {}",
                              plural_text(incomplete, "run")));
  }
  if (recurrence.culprits.empty())
    out.paragraph("no host or GPU was a culprit in more than one run");
  write_offenders("Culprits again and again", recurrence.culprits, recurrence, out, 20);
  write_offenders("Slow again and again, but the cause may be the program's", recurrence.suspects,
                  recurrence, out, 6);
  write_offenders("Culprits once", recurrence.culprits_once, recurrence, out, 3);
  write_next_steps(recurrence, out);
}

void write_recurrence_json(const Recurrence& recurrence, std::FILE* file) {
  JsonWriter json(file);
  json.object([&] {
    json.field("schema", 1)
        .field("host_count", recurrence.hosts)
        .field("gpu_count", recurrence.gpus);
    json.field("wall_s", recurrence.wall_s).field("lost_s", recurrence.lost_s);
    put_offenders("culprits", recurrence.culprits, recurrence, json);
    put_offenders("suspects", recurrence.suspects, recurrence, json);
    put_offenders("culprits_once", recurrence.culprits_once, recurrence, json);
    json.rows("runs", recurrence.runs, [&](const analysis::RunDigest& run) {
      json.field("run", run.folder).field("program", run.program).field("complete", run.complete);
      json.field("start_unix_s", run.start_unix_s).field("wall_s", run.wall_s);
      json.field("rank_count", run.ranks)
          .field("host_count", run.hosts)
          .field("lost_s", run.lost_s);
    });
    json.rows("skipped", recurrence.skipped, [&](const analysis::SkippedRun& run) {
      json.field("run", run.folder).field("reason", run.reason);
    });
  });
}

}  // namespace lagline::views
