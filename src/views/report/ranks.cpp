// Ranks, their hosts, and the hosts' clocks.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "analysis/derived/overview.h"
#include "views/report/report.h"
#include "views/verdict.h"

namespace lagline::views {
namespace {

using format::HostClock;

/// Up to this many stand in their own order, and of more those that computed longest.
constexpr size_t kRanksShown = 8;

void describe_host(const analysis::HostTotal& host, Fields& row) {
  row.add("host", kName, host.host, "Its name");
  row.add("rank_count", kCount, host.ranks.size(), "How many ranks it held");
  row.add("rank_ranges", kName, ranges_text(host.ranks, SIZE_MAX), "Which, as `0-63,128`",
          {.heading = "ranks", .text = ranges_text(host.ranks, 2)});
  row.add("compute_s", kSeconds, host.compute_s, "The mean over its ranks");
  row.add("max_compute_s", kSeconds, host.most_compute_s, "The most", {.heading = "longest"});
  row.add("waiting_s", kSeconds, host.waiting_s, "The mean in communication and synchronisation",
          {.heading = "comm+sync"});
  row.add("preempted_s", kSeconds, host.preempted_s, "The mean spent waiting for a core");
  row.add("peak_rss_bytes", kBytes, host.peak_rss_bytes, "The mean of the ranks' peaks",
          {.heading = "peak memory"});
}

void describe_hosts(const Result& result, Fields& report) {
  const std::vector<analysis::HostTotal> totals = analysis::host_totals(result);
  const Table hosts(totals, describe_host);
  report.list("hosts", "In the order of their first ranks", hosts);
  if (totals.size() < 2 || totals.size() == result.ranks.size()) return;
  Layout layout{.title = "Hosts, means over their ranks",
                .columns = {"host", "rank_ranges", "compute_s", "max_compute_s", "waiting_s",
                            "preempted_s", "peak_rss_bytes"},
                .most = kRanksShown};
  if (totals.size() > kRanksShown) {
    std::vector<std::string> names(totals.size());
    std::ranges::transform(totals, names.begin(), &analysis::HostTotal::host);
    layout.title += "; those whose ranks computed longest first";
    layout.largest = "max_compute_s";
    layout.notes = {counted(names.size(), "host") + ": " + hosts_text(names)};
  }
  report.exhibit(hosts, layout);
}

void describe_rank(const analysis::Rank& rank, Fields& row) {
  const analysis::OpenCall call = rank.stopped_in.value_or(analysis::OpenCall{});
  const Look stopped{.absent = !rank.stopped_in};
  const analysis::TimeSplit& time = rank.time;
  row.add("rank", kId, rank.rank, "Its number");
  row.add("host", kName, rank.host, "Its host");
  row.add("pid", kId, rank.pid, "Its process there");
  row.add("step", kId, rank.step, "Its launch, from 0");
  row.add("executable", kName, rank.executable, "Its program",
          {.heading = "program", .text = file_name(rank.executable)});
  row.add("start_s", kSeconds, rank.start_s, "When it started");
  row.add("wall_s", kSeconds, rank.wall_s, "How long it ran");
  row.add("ended", kName, rank.ended, "See [endings](#words)");
  row.add("stopped_in", kName, unless_empty(call.name), "The call that it never left");
  row.add("stopped_since_s", kSeconds, call.since_s, "Only with that: when it began", stopped);
  row.add("waits_for", kRanks, call.awaited, "Only with that: the ranks that it awaits", stopped);
  add_where(rank.last_place.value_or(call.where), row,
            {.absent = !rank.stopped_in && !rank.last_place});
  row.add("peak_rss_bytes", kAnyBytes, rank.peak_rss_bytes, "Its most resident memory",
          {.heading = "peak memory"});
  add_time_split(time, row);
  row.show("comm+sync", kSeconds, time.communication_s + time.sync_s + time.gpu_calls_s);
  row.add("preempted_s", kSeconds, rank.preempted_s, "Waiting for a core");
  row.add("speed_probe_ns", kNumber, rank.mean_probe_ns,
          "The mean time of a fixed test loop: more means a slower core",
          {.heading = "test loop ns"});
}

/// Ranks that stand at one place.
struct Standing {
  std::string call;
  std::vector<int> awaited;
  std::string caller;
  std::vector<int> ranks;
  double for_s = 0;
};

void describe_standing(const Standing& standing, Fields& row) {
  row.show("rank", kRanks, standing.ranks);
  row.show("stands", kName, standing.call);
  row.show("for", kSeconds, standing.for_s);
  row.show("waits for", kRanks, standing.awaited);
  row.show("called from", kName, standing.caller);
}

}  // namespace

void describe_standings(const Result& result, size_t most, Fields& report) {
  if (result.standstill.hang) return exhibit_hang(*result.standstill.hang, most, report);
  std::map<std::tuple<std::string, std::vector<int>, std::string>, size_t> indices;
  std::vector<Standing> standings;
  for (const analysis::Rank& rank : result.ranks) {
    if (rank.ended_normally || (!rank.stopped_in && rank.last_call.empty())) continue;
    const double end_s = rank.start_s + rank.wall_s;
    Standing own{.call = "after " + rank.last_call, .for_s = end_s - rank.last_call_s};
    if (const auto& call = rank.stopped_in) {
      own = {"in " + call->name, call->awaited, {}, {}, end_s - call->since_s};
    }
    const analysis::Where where =
        rank.stopped_in ? rank.stopped_in->where : rank.last_place.value_or(analysis::Where{});
    own.caller = where.function + (where.line > 0 ? fmt::format(":{}", where.line) : "");
    const auto [at, is_new] =
        indices.try_emplace({own.call, own.awaited, own.caller}, standings.size());
    Standing& standing = is_new ? standings.emplace_back(own) : standings[at->second];
    standing.ranks.push_back(rank.rank);
    standing.for_s = std::min(standing.for_s, own.for_s);
  }
  // The rank that differs from the rest is the one to look at.
  std::ranges::stable_sort(standings, {}, [](const Standing& each) { return each.ranks.size(); });
  report.exhibit({standings, describe_standing},
                 {.columns = {"rank", "stands", "for", "waits for", "called from"}, .most = most});
}

void describe_ranks(const Result& result, Fields& report) {
  describe_hosts(result, report);
  const Table ranks(result.ranks, describe_rank);
  report.list("ranks", "By launch, then rank. The time split is the main thread's.", ranks);
  const bool many = result.ranks.size() > kRanksShown;
  const bool mixed = is_mixed(result);
  Layout layout{.title = many ? "Ranks, those that computed longest first" : "Ranks",
                .columns = {"rank", mixed ? "executable" : "host", "compute_s", "comm+sync",
                            "preempted_s", "peak_rss_bytes", "ended"},
                .largest = many ? "compute_s" : "",
                .most = kRanksShown};
  if (const auto& pop = result.efficiency; pop && result.ranks.size() > 1 && !mixed) {
    layout.notes = {
        fmt::format("parallel efficiency {:.2f} = load balance {:.2f} x communication {:.2f}",
                    pop->parallel, pop->load_balance, pop->communication)};
  }
  report.exhibit(ranks, layout);
}

std::string ranks_by_host_text(const Result& result, int step, const std::vector<int>& ranks) {
  constexpr size_t kMostApart = 3;
  std::vector<std::string> hosts;
  std::map<std::string, std::vector<int>> by_host;
  for (const analysis::Rank& rank : result.ranks) {
    if (rank.step != step || !std::ranges::binary_search(ranks, rank.rank)) continue;
    if (!by_host.contains(rank.host)) hosts.push_back(rank.host);
    by_host[rank.host].push_back(rank.rank);
  }
  if (hosts.empty()) return ranks_text(ranks);
  if (hosts.size() > kMostApart) return ranks_text(ranks) + " on " + hosts_text(hosts);
  for (std::string& host : hosts) host = fmt::format("{} on {}", ranks_text(by_host[host]), host);
  return joined(hosts, ", ");
}

void describe_clocks(const Result& result, Fields& report) {
  const format::RunClocks& clocks = result.clocks;
  const Table hosts(clocks.hosts, [&](const HostClock& clock, Fields& row) {
    const bool known = clock.error_s.has_value();
    const double drift_ppm = 1e6 * clock.drift;
    row.add("host", kName, clock.host, "Its name");
    row.add("reference", kFlag, clock.host == clocks.reference, "Whether the others are set by it");
    row.add("offset_s", kChange, known_if(known, clock.offset_s), "How far ahead at second 0");
    row.add("drift_ppm", kNumber, known_if(known, drift_ppm), "How much faster it ran",
            {.heading = "drift", .text = known ? fmt::format("{:+.1f} ppm", drift_ppm) : ""});
    row.add("error_s", kSeconds, clock.error_s, "The most by which its times are still off",
            {.heading = "error at most", .text = known ? "" : "unknown"});
    row.add("reason", kName, unless_empty(clock.reason), "Why those three are null");
    row.add("shifted_s", kSeconds, 0 - clock.offset_s, "What was added to its times at second 0");
    row.show("doubt", kSeconds, clock.error_s.value_or(std::numeric_limits<double>::max()));
  });
  report.list("clocks",
              "Each host's [clock](clusters.md#one-time-line). Empty if the run never left the "
              "host that started it.",
              hosts);
  report.add("clock_checks", kCount, clocks.checked, "Sampled orders of events between hosts");
  report.add("clock_violations", kCount, clocks.reversed, "Those that the time line reverses");
  if (clocks.hosts.size() < 2) return;
  const std::string reversed = fmt::format(
      "{} of {} checked transfers still end before they begin: a clock may have been "
      "set during the run.",
      count_text(clocks.reversed), count_text(clocks.checked));
  report.exhibit(hosts, {.title = "Clocks, against " + clocks.reference,
                         .columns = {"host", "offset_s", "drift_ppm", "error_s"},
                         .details = {"reason"},
                         .largest = "doubt",
                         .most = 6,
                         .notes = {clocks.reversed > 0 ? reversed : ""}});
}

void write_clock_summary(const Result& result, TextWriter& out) {
  const format::RunClocks& clocks = result.clocks;
  if (clocks.hosts.size() < 2) return;
  double error_s = 0;
  std::vector<const HostClock*> loose;
  for (const HostClock& clock : clocks.hosts) {
    error_s = std::max(error_s, clock.error_s.value_or(0));
    if (!clock.error_s) loose.push_back(&clock);
  }
  std::vector<std::string> parts;
  if (const size_t aligned = clocks.hosts.size() - loose.size(); aligned > 1) {
    parts.push_back(fmt::format("{} hosts aligned to within {}", aligned, seconds_text(error_s)));
  }
  if (!loose.empty()) {
    const std::string more = loose.size() > 1 ? fmt::format(" and {} more", loose.size() - 1) : "";
    parts.push_back(
        fmt::format("error unknown for {}{}: {}", loose[0]->host, more, loose[0]->reason));
  }
  out.paragraph("clocks: " + joined(parts, "; "), 2, Style::faint, 2);
}

}  // namespace lagline::views
