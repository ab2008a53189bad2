#include "report/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "report/report.h"
#include "report/sections.h"
#include "report/words.h"

namespace lagline::report {
namespace {

using analysis::Incident;
using analysis::Rank;
using analysis::Result;

std::string headline(const Result& result) {
  const size_t ranks = result.ranks.size();
  std::string text = fmt::format("lagline: {}{} on {} {}", seconds_text(result.wall_s),
                                 result.running ? " so far" : "", count_text(ranks),
                                 ranks == 1 ? "rank" : "ranks");
  if (result.steps > 1) text += fmt::format(" in {} launches", result.steps);
  if (result.undisturbed_s < result.wall_s) {
    return text + fmt::format(", about {} undisturbed", seconds_text(result.undisturbed_s));
  }
  if (!result.complete()) return text;
  constexpr double kShortestS = 0.5;
  if (result.wall_s < kShortestS) return text + ", too short to judge";
  // Without work that repeats, only what is witnessed directly can show.
  constexpr double kLeastCoverage = 0.25;
  const bool regular = result.coverage.value_or(0) >= kLeastCoverage;
  return text + (regular ? ", no disturbance found" : "; too little repeats to judge its speed");
}

void write_empty_run(const Result& result, TextWriter& out) {
  out.paragraph(fmt::format("lagline: nothing was recorded of {} in {}",
                            result.program.empty() ? "the command" : result.program,
                            seconds_text(result.wall_s)),
                0, Style::strong);
  for (const std::string& problem : result.problems) out.paragraph(problem, 2, Style::alarm, 2);
  for (const std::string& note : result.notes) out.paragraph(note, 2, Style::plain, 2);
  if (!result.notes.empty() || !result.problems.empty()) return;
  out.paragraph(
      "No process made a call that Lagline intercepts. A program is not seen if it is static or "
      "setuid, or if its launcher drops LD_PRELOAD; then put `lagline run` after the launcher. "
      "`lagline doctor` says what can be measured here.");
}

/// Ranks that stand at the same place share a row.
void write_standings(const Result& result, TextWriter& out, size_t most) {
  struct Standing {
    std::vector<int> ranks;
    double since_s = 0;
  };
  std::map<std::vector<std::string>, Standing> standings;
  for (const Rank& rank : result.ranks) {
    if (rank.ended_normally || (!rank.stopped_in && rank.last_call.empty())) continue;
    std::vector<std::string> cells = {"after " + rank.last_call, "", ""};
    if (const auto& call = rank.stopped_in) {
      cells = {"in " + call->name, ranges_text(call->awaited, 3), call->where.function};
      if (call->where.line > 0) cells[2] += fmt::format(":{}", call->where.line);
    }
    Standing& standing = standings[cells];
    standing.ranks.push_back(rank.rank);
    standing.since_s =
        std::max(standing.since_s, rank.stopped_in ? rank.stopped_in->since_s : rank.last_call_s);
  }
  if (standings.empty()) return;
  // The rank that differs from the rest is the one to look at.
  std::multimap<std::pair<size_t, int>, Row> ordered;
  for (const auto& [cells, standing] : standings) {
    ordered.emplace(std::pair(standing.ranks.size(), standing.ranks.front()),
                    Row{{ranges_text(standing.ranks, 3), cells[0], seconds_text(standing.since_s),
                         cells[1], cells[2]}});
  }
  std::vector<Row> rows;
  for (const auto& [order, row] : ordered) rows.push_back(row);
  out.blank_line();
  out.table({{"rank", Column::word},
             {"stands", Column::name},
             {"since"},
             {"waits for", Column::word},
             {"called from", Column::name}},
            rows, most);
  if (!result.deadlocked_ranks.empty()) {
    out.paragraph(ranks_text(result.deadlocked_ranks) + " wait for each other: a deadlock", 2,
                  Style::alarm);
  }
  if (!result.awaited_ranks.empty()) {
    out.paragraph("the waiting leads back to " + ranks_text(result.awaited_ranks), 2, Style::alarm);
  }
}

std::string who_text(const Incident& incident) {
  std::string ranks = fmt::format("{} {}", incident.ranks.size() == 1 ? "rank" : "ranks",
                                  ranges_text(incident.ranks, 2));
  if (incident.lanes.size() == 1) ranks += " " + incident.lanes.front();
  if (incident.hosts.size() != 1) return fmt::format("{} ({} hosts)", ranks, incident.hosts.size());
  const std::string host = incident.hosts.front().substr(0, incident.hosts.front().find('.'));
  return incident.whole_hosts ? "host " + host : fmt::format("{} ({})", ranks, host);
}

Row incident_row(const Incident& incident, bool brief) {
  const int digits = incident.end_s < 1000 ? 1 : 0;
  Row row{{seconds_text(incident.lost_s),
           fmt::format("{:.{}f} - {:.{}f} s", incident.start_s, digits, incident.end_s, digits),
           who_text(incident), std::string(name_of(incident.cause)), brief_text(incident.where)},
          {fmt::format("{}", fmt::join(incident.evidence, "; "))},
          Style::strong};
  if (brief) return row;
  if (incident.hosts.size() > 1 || incident.whole_hosts) {
    const size_t shown = std::min<size_t>(incident.hosts.size(), 8);
    row.details.push_back(
        fmt::format("{} on {}{}", ranks_text(incident.ranks),
                    fmt::join(incident.hosts.begin(), incident.hosts.begin() + shown, ", "),
                    shown < incident.hosts.size() ? ", ..." : ""));
  }
  if (const std::string place = full_text(incident.where); !place.empty()) {
    row.details.push_back("in " + place);
  }
  std::vector<std::string> parts;
  for (size_t cause = 0; cause < analysis::kCauses; ++cause) {
    if (incident.breakdown[cause] <= 0) continue;
    parts.push_back(fmt::format("{} {}", analysis::kCauseNames[cause],
                                seconds_text(incident.breakdown[cause])));
  }
  if (parts.size() > 1) row.details.push_back(fmt::format("by cause: {}", fmt::join(parts, ", ")));
  row.details.push_back(incident.advice);
  return row;
}

void write_incidents(const Result& result, TextWriter& out, bool brief) {
  if (result.incidents.empty()) return;
  std::vector<Row> rows;
  rows.reserve(result.incidents.size());
  for (const Incident& incident : result.incidents) rows.push_back(incident_row(incident, brief));
  out.blank_line();
  out.table({{"lost", Column::word},
             {"when", Column::word},
             {"who", Column::name},
             {"why", Column::word},
             {"where", Column::name}},
            rows, brief ? 3 : 12);
}

void write_findings(const Result& result, TextWriter& out, bool brief) {
  if (result.findings.empty()) return;
  std::vector<Row> rows;
  for (const analysis::Finding& finding : result.findings) {
    Row& row = rows.emplace_back();
    row = {{finding.lost_s > 0 ? seconds_text(finding.lost_s) : "-", finding.kind,
            finding.ranks.empty() ? "" : ranks_text(finding.ranks), brief_text(finding.where)},
           {finding.evidence},
           Style::strong};
    const std::string place = full_text(finding.where);
    if (!brief && !place.empty()) row.details.push_back("in " + place);
    row.details.push_back(finding.advice);
  }
  out.blank_line();
  out.table({{"lost", Column::word},
             {"all along", Column::word},
             {"who", Column::name},
             {"where", Column::name}},
            rows, brief ? 2 : 12);
}

void write_time_split(const Result& result, TextWriter& out) {
  const analysis::TimeSplit& time = result.time;
  if (time.total_s() <= 0) return;
  const bool mpi = std::any_of(result.calls.begin(), result.calls.end(), [](const auto& call) {
    return call.domain == analysis::Domain::mpi;
  });
  const std::pair<const char*, double> shares[] = {{"compute", time.compute_s},
                                                   {mpi ? "MPI" : "NCCL", time.communication_s},
                                                   {"sync", time.sync_s},
                                                   {"I/O", time.io_s},
                                                   {"set-up", time.setup_s}};
  std::vector<std::string> parts;
  for (const auto& [name, time_s] : shares) {
    const double share = time_s / time.total_s();
    if (share >= 0.005) parts.push_back(fmt::format("{} {}", name, percent_text(share)));
  }
  if (result.efficiency && result.ranks.size() > 1) {
    parts.push_back(fmt::format("load balance {:.2f}", result.efficiency->load_balance));
  }
  if (result.coverage) parts.push_back("coverage " + percent_text(*result.coverage));
  out.paragraph(fmt::format("{}", fmt::join(parts, "   ")));
}

}  // namespace

void write_verdict(const Result& result, TextWriter& out, bool brief) {
  if (result.ranks.empty()) return write_empty_run(result, out);
  out.paragraph(headline(result), 0, Style::strong);
  const size_t most = brief ? 4 : 20;
  for (size_t i = 0; i < std::min(result.problems.size(), most); ++i) {
    out.paragraph("incomplete: " + result.problems[i], 2, Style::alarm, 2);
  }
  write_standings(result, out, most);
  write_incidents(result, out, brief);
  write_findings(result, out, brief);
  out.blank_line();
  write_time_split(result, out);
  write_extension_summaries(result, out);
}

void write_summary(const Result& result, std::FILE* file) {
  TextWriter out(file);
  write_verdict(result, out, true);
  if (!result.ranks.empty()) out.unbroken("  next: lagline report " + shell_word(result.folder));
  std::fflush(file);
}

}  // namespace lagline::report
