// The full text report: the verdict, then the profile.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/derived/overview.h"
#include "views/hosts.h"
#include "views/report.h"
#include "views/sections.h"
#include "views/thread_report.h"
#include "views/verdict.h"
#include "views/words.h"

namespace lagline::views {
namespace {

using analysis::Result;

/// Of all threads, as the rows are. A program with few calls spends most of it outside its steps.
double whole_time_s(const Result& result) {
  double stepped_s = 0;
  for (const analysis::Site& site : result.sites) stepped_s += site.calls.time_s;
  for (const analysis::Edge& edge : result.edges) stepped_s += edge.gaps.time_s;
  return stepped_s < result.time.total_s() / 2 ? result.time.total_s() : stepped_s;
}

std::string share_text(double whole_s, double time_s) {
  return whole_s > 0 ? fmt::format("{:.1f}%", 100 * time_s / whole_s) : "-";
}

std::string volume_text(uint64_t bytes) { return bytes > 0 ? bytes_text(bytes) : "-"; }

void write_calls(const Result& result, TextWriter& out) {
  const double whole_s = whole_time_s(result);
  std::vector<Row> rows;
  for (const auto& [call, max_s] : analysis::call_totals(result)) {
    const std::string time = (call.untimed > 0 ? "~" : "") + seconds_text(call.time_s);
    rows.push_back(
        {{call.name, std::string(format::kDomainNames[static_cast<int>(call.domain)]),
          count_text(call.count), call.has_time() ? time : "-",
          call.has_time() ? share_text(whole_s, call.time_s) : "-", volume_text(call.bytes),
          fmt::format("{} on {}", seconds_text(max_s), call.rank)}});
  }
  if (rows.empty()) return;
  std::vector<Column> columns = {
      {"name", Column::name}, {"domain", Column::word}, {"count"}, {"time"}, {"share"}, {"bytes"},
      {"most on a rank"}};
  const bool one_rank = result.ranks.size() == 1;
  if (one_rank) {
    columns.pop_back();
    for (Row& row : rows) row.cells.pop_back();
  }
  out.heading(one_rank ? "Calls and regions" : "Calls and regions, summed over ranks");
  out.table(columns, rows);
  if (most_busy_threads(result) > 1) {
    out.paragraph("shares are of all threads' time together", 2, Style::faint);
  }
}

void write_edges(const Result& result, TextWriter& out) {
  const double whole_s = whole_time_s(result);
  std::vector<Row> rows;
  for (const analysis::Edge& edge : result.edges) {
    std::string place = brief_text(edge.where);
    if (edge.where.label.empty() && edge.where.line > 0)
      place += fmt::format(":{}", edge.where.line);
    rows.push_back(
        {{place, edge.where.before, count_text(edge.gaps.count), seconds_text(edge.gaps.time_s),
          share_text(whole_s, edge.gaps.time_s), spread_text(edge.gaps)}});
  }
  if (rows.empty()) return;
  out.heading("Computation between calls");
  out.table(
      {{"in", Column::name}, {"up to", Column::name}, {"count"}, {"time"}, {"share"}, {"spread"}},
      rows, 8);
}

void write_sites(const Result& result, TextWriter& out) {
  const double whole_s = whole_time_s(result);
  constexpr size_t kFramesShown = 3;
  std::vector<Row> rows;
  for (const analysis::Site& site : result.sites) {
    if (site.calls.time_s <= 0) continue;
    std::vector<std::string> frames;
    for (size_t i = 0; i < std::min(site.path.size(), kFramesShown); ++i) {
      frames.push_back(shorten(printable(frame_text(site.path[i])), 60));
    }
    rows.push_back(
        {{seconds_text(site.calls.time_s), site.name, count_text(site.calls.count),
          share_text(whole_s, site.calls.time_s), volume_text(site.bytes), spread_text(site.calls)},
         {fmt::format("{}", fmt::join(frames, " < "))}});
  }
  if (rows.empty()) return;
  out.heading("Call sites");
  out.table(
      {{"time"}, {"call and path", Column::name}, {"count"}, {"share"}, {"bytes"}, {"spread"}},
      rows, 6);
}

void write_ranks(const Result& result, TextWriter& out) {
  constexpr size_t kRanksShown = 8;
  std::vector<const analysis::Rank*> ranks;
  ranks.reserve(result.ranks.size());
  for (const analysis::Rank& rank : result.ranks) ranks.push_back(&rank);
  const bool many = ranks.size() > kRanksShown;
  if (many) {
    std::stable_sort(ranks.begin(), ranks.end(), [](const auto* a, const auto* b) {
      return a->time.compute_s > b->time.compute_s;
    });
  }
  const bool mixed = is_mixed(result);
  std::vector<Row> rows;
  rows.reserve(ranks.size());
  for (const analysis::Rank* rank : ranks) {
    const std::string program = rank->executable.substr(rank->executable.rfind('/') + 1);
    rows.push_back(
        {{std::to_string(rank->rank), mixed ? program : rank->host,
          seconds_text(rank->time.compute_s),
          seconds_text(rank->time.communication_s + rank->time.sync_s + rank->time.gpu_calls_s),
          rank->preempted_s ? seconds_text(*rank->preempted_s) : "-",
          volume_text(rank->peak_rss_bytes.value_or(0)), rank->ended}});
  }
  out.heading(many ? "Ranks, those that computed longest first" : "Ranks");
  out.table({{"rank"},
             {mixed ? "program" : "host", Column::name},
             {"compute"},
             {"comm+sync"},
             {"preempted"},
             {"peak memory"},
             {"ended", Column::name}},
            rows, kRanksShown);
  if (const auto& pop = result.efficiency; pop && ranks.size() > 1 && !mixed) {
    out.paragraph(
        fmt::format("parallel efficiency {:.2f} = load balance {:.2f} x communication {:.2f}",
                    pop->parallel, pop->load_balance, pop->communication));
  }
}

void write_messages(const Result& result, TextWriter& out) {
  std::vector<analysis::Message> messages = result.messages;
  if (messages.empty()) return;
  std::stable_sort(messages.begin(), messages.end(),
                   [](const auto& a, const auto& b) { return a.bytes > b.bytes; });
  std::vector<Row> rows;
  rows.reserve(messages.size());
  for (const analysis::Message& message : messages) {
    rows.push_back({{std::to_string(message.from), std::to_string(message.to),
                     count_text(message.count), bytes_text(message.bytes)}});
  }
  out.heading("Messages");
  out.table({{"from"}, {"to"}, {"count"}, {"bytes"}}, rows, 6);
}

void write_waits(const Result& result, TextWriter& out) {
  if (!result.waits || result.waits->states.empty()) return;
  const analysis::WaitState total = analysis::total_waits(*result.waits);
  out.heading("Wait states, summed over ranks");
  out.table({{"transfer"}, {"late sender"}, {"late receiver"}, {"wait at collective"}},
            {{{seconds_text(total.transfer_s), seconds_text(total.late_sender_s),
               seconds_text(total.late_receiver_s), seconds_text(total.collective_wait_s)}}});
  if (result.waits->unmatched > 0) {
    out.paragraph(fmt::format("{} transfers have no other side in the trace, and count as transfer",
                              count_text(result.waits->unmatched)));
  }
  std::vector<Row> rows;
  for (const analysis::WaitChain& chain : result.waits->chains) {
    rows.push_back({{seconds_text(chain.direct_s + chain.indirect_s), std::to_string(chain.rank),
                     seconds_text(chain.indirect_s), std::to_string(chain.length),
                     ranges_text(chain.victims, 3)},
                    {full_text(chain.where)}});
  }
  if (rows.empty()) return;
  out.heading("Where the waiting began");
  out.table({{"waiting"},
             {"on rank"},
             {"passed on"},
             {"longest chain"},
             {"ranks that waited", Column::name}},
            rows, 5);
}

void write_counters(const Result& result, TextWriter& out) {
  std::vector<Row> rows;
  for (const analysis::Counter& counter : result.counters) {
    const bool whole = counter.value == std::floor(counter.value);
    rows.push_back({{counter.name, std::to_string(counter.rank),
                     counter.device ? fmt::format("GPU {}", *counter.device) : "CPU",
                     whole ? count_text(counter.value) : fmt::format("{:.6g}", counter.value)}});
  }
  if (rows.empty()) return;
  out.heading("Counters");
  out.table({{"name", Column::name}, {"rank"}, {"on", Column::word}, {"value"}}, rows, 24);
}

void write_caveats(const Result& result, TextWriter& out) {
  constexpr size_t kMostLines = 40;
  std::vector<std::string> lines;
  for (const analysis::Source& source : result.sources) {
    if (source.reason.empty() || source.reason == analysis::kNoCallSeen) continue;
    // Most machines lack it, and nothing in the report depends on it.
    if (source.name == "pmu" && !source.active && !out.all_rows()) continue;
    lines.push_back(
        fmt::format("{}{}: {}", source.name, source.active ? "" : " is off", source.reason));
  }
  lines.insert(lines.end(), result.notes.begin(), result.notes.end());
  if (lines.empty()) return;
  out.heading("Notes");
  for (size_t i = 0; i < std::min(lines.size(), kMostLines); ++i) {
    out.paragraph(lines[i], 2, Style::plain, 2);
  }
  if (lines.size() > kMostLines) out.paragraph("--json lists the rest", 2, Style::faint);
}

}  // namespace

void write_text(const Result& result, std::FILE* file, bool all_rows) {
  TextWriter out(file, all_rows);
  write_verdict(result, out, false);
  if (result.ranks.empty()) return;
  write_calls(result, out);
  write_edges(result, out);
  write_sites(result, out);
  write_extension_sections(result, out);
  write_waits(result, out);
  write_hosts(result, out);
  write_ranks(result, out);
  write_thread_sections(result, out);
  write_messages(result, out);
  write_counters(result, out);
  write_caveats(result, out);
}

}  // namespace lagline::views
