#include "views/verdict_losses.h"

#include <fmt/format.h>

#include <algorithm>

#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::Finding;
using analysis::Incident;
using analysis::Result;

std::string span_text(double start_s, double end_s) {
  const int digits = end_s < 1000 ? 1 : 0;
  return fmt::format("{:.{}f} - {:.{}f} s", start_s, digits, end_s, digits);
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

struct Who {
  std::string cell;
  /// Those for which the cell has no room.
  std::string hosts = {};
};

Who who_of(const Incident& incident) {
  constexpr size_t kWidestWho = 23;
  std::string ranks = fmt::format("{} {}", incident.ranks.size() == 1 ? "rank" : "ranks",
                                  ranges_text(incident.ranks, 2));
  if (const std::string lanes = lanes_text(incident); !lanes.empty()) ranks += " " + lanes;
  const bool is_one = incident.hosts.size() == 1;
  const std::string hosts = is_one
                                ? incident.hosts.front().substr(0, incident.hosts.front().find('.'))
                                : hosts_text(incident.hosts);
  const std::string whole = incident.whole_hosts
                                ? fmt::format("host{} {}", is_one ? "" : "s", hosts)
                                : fmt::format("{} ({})", ranks, hosts);
  return columns_of(whole) <= kWidestWho ? Who{whole} : Who{ranks, hosts};
}

std::string who_text(const Finding& finding, bool lone) {
  const bool of_threads = lone && !finding.threads.empty();
  const std::vector<int>& numbers = of_threads ? finding.threads : finding.ranks;
  if (numbers.empty() || (lone && !of_threads)) return lone ? "the program" : "";
  const std::string_view noun = of_threads ? "thread" : "rank";
  if (!lone && !finding.threads.empty()) {
    if (numbers.size() == 1 && finding.threads.size() == 1) {
      return fmt::format("rank {} thread {}", numbers.front(), finding.threads.front());
    }
    return fmt::format("threads of rank{} {}", numbers.size() > 1 ? "s" : "",
                       ranges_text(numbers, 2));
  }
  if (finding.is_in_turn) return fmt::format("{}s in turn", noun);
  return fmt::format("{}{} {}", noun, numbers.size() > 1 ? "s" : "", ranges_text(numbers, 2));
}

void add_place(const analysis::Where& where, Row& row) {
  if (const std::string place = full_text(where); !place.empty())
    row.details.push_back("in " + place);
}

Row incident_row(const Result& result, const Incident& incident, bool lone, bool brief) {
  const Who who = lone ? Who{who_in_process_text(incident)} : who_of(incident);
  Row row{{seconds_text(incident.lost_s), span_text(incident.start_s, incident.end_s), who.cell,
           std::string(name_of(incident.cause)), brief_text(incident.where)},
          {fmt::format("{}", fmt::join(incident.evidence, "; "))},
          Style::strong};
  if (!brief && (incident.hosts.size() > 1 || incident.whole_hosts)) {
    row.details.push_back(ranks_by_host_text(result, incident.step, incident.ranks));
  } else if (!who.hosts.empty()) {
    row.details.push_back("on " + who.hosts);
  }
  if (brief) return row;
  add_place(incident.where, row);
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

Row finding_row(const Finding& finding, bool lone, bool brief) {
  Row row{
      {finding.lost_s > 0 ? seconds_text(finding.lost_s) : "-",
       finding.start_s && finding.end_s ? span_text(*finding.start_s, *finding.end_s) : "all along",
       who_text(finding, lone), finding.kind, brief_text(finding.where)},
      {finding.evidence},
      Style::strong};
  if (!brief) add_place(finding.where, row);
  row.details.push_back(finding.advice);
  return row;
}

}  // namespace

std::vector<RankedLoss> ranked_losses(const Result& result, bool lone, bool brief) {
  std::vector<RankedLoss> losses;
  for (size_t i = 0; i < result.incidents.size(); ++i) {
    losses.push_back(
        {.row = incident_row(result, result.incidents[i], lone, brief), .incident = i});
  }
  for (size_t i = 0; i < result.findings.size(); ++i) {
    losses.push_back({.row = finding_row(result.findings[i], lone, brief), .finding = i});
  }
  std::ranges::stable_sort(losses, std::greater(), [&](const RankedLoss& loss) {
    return loss.incident ? result.incidents[*loss.incident].lost_s
                         : result.findings[*loss.finding].lost_s;
  });
  return losses;
}

std::vector<Column> loss_columns() {
  return {{"gain", Column::word},
          {"when", Column::word},
          {"who", Column::word},
          {"why", Column::word},
          {"where", Column::name}};
}

void write_losses(const Result& result, TextWriter& out, bool lone, bool brief) {
  std::vector<Row> rows;
  for (RankedLoss& loss : ranked_losses(result, lone, brief)) rows.push_back(std::move(loss.row));
  if (rows.empty()) return;
  out.blank_line();
  out.table(loss_columns(), rows, brief ? 3 : 16);
}

}  // namespace lagline::views
