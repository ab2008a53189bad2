#include "views/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/derived/overview.h"
#include "views/report/report.h"
#include "views/table/shown.h"
#include "views/views.h"

namespace lagline::views {
namespace {

using analysis::Incident;
using analysis::Rank;
using analysis::Result;

bool uses_mpi(const Result& result) {
  return std::any_of(result.calls.begin(), result.calls.end(),
                     [](const auto& call) { return call.domain == analysis::Domain::mpi; });
}

/// One process without MPI has threads, and no ranks to speak of.
bool is_lone(const Result& result) { return result.ranks.size() == 1 && !uses_mpi(result); }

std::string size_text(const Result& result) {
  const size_t threads = std::max<size_t>(most_busy_threads(result), 1);
  if (is_lone(result)) return counted(threads, "thread");
  if (is_mixed(result)) return count_text(result.ranks.size()) + " processes";
  const std::string ranks = counted(result.ranks.size(), "rank");
  return threads > 1 ? fmt::format("{} of {}", ranks, counted(threads, "thread")) : ranks;
}

bool is_witnessed(const Result& result) {
  return std::any_of(result.sources.begin(), result.sources.end(),
                     [](const auto& source) { return source.name == "switches" && source.active; });
}

/// Without work that repeats, only what is witnessed directly can show.
bool is_regular(const Result& result) {
  constexpr double kLeastCoverage = 0.25;
  // Coverage runs from the first call to the last, which may be a small part of a plain program.
  double stepped_s = 0;
  for (const analysis::Edge& edge : result.edges) stepped_s += edge.gaps.time_s;
  for (const analysis::Site& site : result.sites) stepped_s += site.calls.time_s;
  const double total_s = result.time.total_s();
  const double stepped = stepped_s < total_s ? stepped_s / total_s : 1;
  return stepped * result.coverage.value_or(0) >= kLeastCoverage;
}

constexpr double kShortestJudgedS = 0.5;

std::string headline(const Result& result) {
  std::string text = fmt::format("lagline: {}{} on {}", seconds_text(result.wall_s),
                                 result.running ? " so far" : "", size_text(result));
  if (result.steps > 1) text += fmt::format(" in {} launches", result.steps);
  return text + judgement_text(result);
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
      "Only launchers, shells and small tools were seen, which are left alone (--only NAME records "
      "one). If your program did start, it may be static or setuid, or its launcher dropped "
      "LD_PRELOAD; then put `lagline run` after the launcher. `lagline doctor` says what can be "
      "measured here.");
}

void write_standings(const Result& result, TextWriter& out, size_t most) {
  write_exhibits([&](Fields& report) { describe_standings(result, most, report); }, out);
  if (!result.deadlocked_ranks.empty()) {
    out.paragraph(ranks_text(result.deadlocked_ranks) + " wait for each other: a deadlock", 2,
                  Style::alarm);
  }
  if (!result.awaited_ranks.empty()) {
    const bool apart = result.steps == 1 && analysis::host_totals(result).size() > 1;
    const std::string ranks = apart ? ranks_by_host_text(result, 0, result.awaited_ranks)
                                    : ranks_text(result.awaited_ranks);
    out.paragraph("the waiting leads back to " + ranks, 2, Style::alarm);
  }
}

/// Such as "thread 2" or "threads 0-3"; empty if the lanes are not of one rank's threads or one
/// GPU.
std::string lanes_text(const Incident& incident) {
  if (incident.lanes.size() == 1) return incident.lanes.front();
  if (incident.ranks.size() > 1 || incident.threads.size() < 2) return "";
  std::vector<int> threads;
  threads.reserve(incident.threads.size());
  for (const analysis::ThreadName& thread : incident.threads) threads.push_back(thread.thread);
  return "threads " + ranges_text(threads, 2);
}

std::string who_in_process_text(const Incident& incident) {
  std::string lanes = lanes_text(incident);
  if (lanes.empty()) return "the program";
  if (incident.threads.size() != 1) return lanes;
  return fmt::format("{} (tid {})", lanes, incident.threads.front().tid);
}

std::string who_text(const Incident& incident) {
  std::string ranks = fmt::format("{} {}", incident.ranks.size() == 1 ? "rank" : "ranks",
                                  ranges_text(incident.ranks, 2));
  if (const std::string lanes = lanes_text(incident); !lanes.empty()) ranks += " " + lanes;
  if (incident.hosts.size() != 1) {
    constexpr size_t kLongestList = 20;
    const std::string hosts = hosts_text(incident.hosts);
    if (hosts.size() > kLongestList) {
      return fmt::format("{} ({} hosts)", ranks, incident.hosts.size());
    }
    return incident.whole_hosts ? "hosts " + hosts : fmt::format("{} ({})", ranks, hosts);
  }
  const std::string host = incident.hosts.front().substr(0, incident.hosts.front().find('.'));
  return incident.whole_hosts ? "host " + host : fmt::format("{} ({})", ranks, host);
}

Row incident_row(const Result& result, const Incident& incident, bool lone, bool brief) {
  const int digits = incident.end_s < 1000 ? 1 : 0;
  Row row{{seconds_text(incident.lost_s),
           fmt::format("{:.{}f} - {:.{}f} s", incident.start_s, digits, incident.end_s, digits),
           lone ? who_in_process_text(incident) : who_text(incident),
           std::string(name_of(incident.cause)), brief_text(incident.where)},
          {fmt::format("{}", fmt::join(incident.evidence, "; "))},
          Style::strong};
  if (brief) return row;
  if (incident.hosts.size() > 1 || incident.whole_hosts) {
    row.details.push_back(ranks_by_host_text(result, incident.step, incident.ranks));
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
  const bool lone = is_lone(result);
  for (const Incident& incident : result.incidents) {
    rows.push_back(incident_row(result, incident, lone, brief));
  }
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
  std::vector<Column> columns = {{"lost", Column::word},
                                 {"all along", Column::word},
                                 {"who", Column::name},
                                 {"where", Column::name}};
  if (is_lone(result)) {
    constexpr size_t kWho = 2;
    columns.erase(columns.begin() + kWho);
    for (Row& row : rows) row.cells.erase(row.cells.begin() + kWho);
  }
  out.blank_line();
  out.table(columns, rows, brief ? 2 : 12);
}

/// Sleep before a thread's first call and after its last is in no part of the time split.
double unsplit_sleep_s(const Result& result) {
  if (!is_lone(result) || result.threads.size() != 1) return 0;
  const double unsplit_s = result.ranks.front().wall_s - result.time.total_s();
  const double asleep_s = std::min(unsplit_s, result.threads.front().blocked_s.value_or(0));
  return asleep_s > 0.1 * result.time.total_s() ? asleep_s : 0;
}

void write_time_split(const Result& result, TextWriter& out) {
  const analysis::TimeSplit& time = result.time;
  if (time.total_s() <= 0) return;
  const bool mpi = uses_mpi(result);
  const double asleep_s = unsplit_sleep_s(result);
  const std::pair<const char*, double> shares[] = {
      {"compute", time.compute_s}, {mpi ? "MPI" : "NCCL", time.communication_s},
      {"sync", time.sync_s},       {"GPU calls", time.gpu_calls_s},
      {"I/O", time.io_s},          {"set-up", time.setup_s},
      {"asleep", asleep_s}};
  std::vector<std::string> parts;
  for (const auto& [name, time_s] : shares) {
    const double share = time_s / (time.total_s() + asleep_s);
    if (share >= 0.005) parts.push_back(fmt::format("{} {}", name, percent_text(share)));
  }
  if (result.efficiency && result.ranks.size() > 1 && !is_mixed(result)) {
    parts.push_back(fmt::format("load balance {:.2f}", result.efficiency->load_balance));
  }
  if (const std::optional<double> working = working_share_of_threads(result)) {
    parts.push_back("threads busy " + percent_text(*working));
  }
  if (result.coverage && (result.coverage >= 0.005 || !is_lone(result)))
    parts.push_back("coverage " + percent_text(*result.coverage));
  if (const std::string own = overhead_text(result);
      !own.empty() && result.wall_s >= kShortestJudgedS) {
    parts.push_back("overhead " + own);
  }
  // A line is broken between parts, never within one.
  std::string line;
  for (const std::string& part : parts) {
    if (!line.empty() && line.size() + part.size() + sizeof "  " + 2 > TextWriter::kColumns) {
      out.paragraph(std::exchange(line, ""));
    }
    line += (line.empty() ? "" : "   ") + part;
  }
  out.paragraph(line);
}

/// MPI's users know from the coverage what cannot be seen. Others would take silence for health.
void write_reach(const Result& result, TextWriter& out) {
  if (is_regular(result) || uses_mpi(result) || result.wall_s < kShortestJudgedS ||
      !result.gpu.devices.empty()) {
    return;
  }
  out.paragraph(
      "Too little repeats between calls to judge its speed, so only lost core time shows. "
      "Mark its steps with <lagline/regions.h> to see more.",
      2, Style::faint);
}

}  // namespace

std::string judgement_text(const Result& result) {
  if (result.undisturbed_s < result.wall_s) {
    return fmt::format(", about {} undisturbed", seconds_text(result.undisturbed_s));
  }
  if (!result.complete()) return "";
  if (result.wall_s < kShortestJudgedS) return ", too short to judge";
  if (!result.findings.empty() && result.findings.front().lost_s > 0.1 * result.wall_s) {
    const analysis::Finding& worst = result.findings.front();
    return fmt::format(", of which {} went to {}", seconds_text(worst.lost_s), worst.kind);
  }
  if (is_regular(result)) return ", no disturbance found";
  if (is_witnessed(result) && !uses_mpi(result)) return ", no disturbance witnessed";
  return "; too little repeats to judge its speed";
}

bool is_mixed(const Result& result) {
  const auto differs = [&](const Rank& rank) {
    return rank.executable != result.ranks.front().executable;
  };
  return !uses_mpi(result) && std::any_of(result.ranks.begin(), result.ranks.end(), differs);
}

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
  write_reach(result, out);
}

void write_summary(const Result& result, std::FILE* file) {
  TextWriter out(file);
  write_verdict(result, out, true);
  if (!result.ranks.empty()) out.unbroken("  next: lagline report " + shell_word(result.folder));
  std::fflush(file);
}

}  // namespace lagline::views
