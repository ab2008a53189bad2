// Calls, the computation between them, and messages.
#include <fmt/format.h>
#include <map>

#include "analysis/derived/overview.h"
#include "views/report/report.h"

namespace lagline::views {
namespace {

/// Of all threads, as the rows are. The main threads' own time also holds what lies outside steps.
double whole_time_s(const Result& result) {
  double stepped_s = 0;
  for (const analysis::Site& site : result.sites) stepped_s += site.calls.time_s;
  for (const analysis::Edge& edge : result.edges) stepped_s += edge.gaps.time_s;
  // Where calls are only counted, part of a region's time may lie between no two sites.
  double in_regions_s = 0;
  for (const analysis::RegionNode& node : result.regions.nodes)
    in_regions_s += node.depth == 0 ? node.sums.time_s : 0;
  return std::max({stepped_s, in_regions_s, result.time.total_s()});
}

double time_of(const analysis::Call& call) { return call.has_time() ? call.time_s : NAN; }

void describe_call(const analysis::Call& call, Fields& row) {
  const bool estimated = call.untimed > 0;
  row.add("rank", kId, call.rank, "The rank that made them");
  add_domain(call.domain, row);
  row.add("name", kName, call.name, "The function, region or kernel");
  row.add("count", kCount, call.count, "How often it was called");
  row.add("time_s", kSeconds, time_of(call), "With all that lies within it",
          {.mark = estimated ? "~" : ""});
  row.add("bytes", kAnyBytes, call.bytes, "What the calls moved");
  row.add("estimated", kFlag, true, "Only if some were not timed", {.absent = !estimated});
}

void describe_call_totals(const Result& result, double whole_s, Fields& report) {
  const Table totals(analysis::call_totals(result), [&](const auto& total, Fields& row) {
    const analysis::Call& call = total.sum;
    describe_call(call, row);
    row.show("share", kFineShare, time_of(call) / whole_s);
    row.show("most on a rank", kSeconds, total.max_s,
             {.text = fmt::format("{} on {}", seconds_text(total.max_s), call.rank)});
  });
  const bool summed = result.ranks.size() > 1;
  const bool threaded = result.setup.threads > 1;
  report.exhibit(totals,
                 {.title = summed ? "Calls and regions, summed over ranks" : "Calls and regions",
                  .columns = {"name", "domain", "count", "time_s", "share", "bytes",
                              summed ? "most on a rank" : ""},
                  .notes = {threaded ? "shares are of all threads' time together" : ""}});
}

void describe_edges(const Result& result, double whole_s, Fields& report) {
  const auto place_of = [](const analysis::Edge& edge) {
    const analysis::Where& where = edge.where;
    const bool has_line = where.label.empty() && where.line > 0;
    return brief_text(where) + (has_line ? fmt::format(":{}", where.line) : "");
  };
  std::map<std::pair<std::string, std::string>, int> alike;
  for (const analysis::Edge& edge : result.edges) ++alike[{place_of(edge), edge.where.before}];
  const Table edges(result.edges, [&](const analysis::Edge& edge, Fields& row) {
    const analysis::Where& where = edge.where;
    row.add("from", kId, edge.from, "The call before it, as an index into `sites`");
    row.add("to", kId, edge.to, "The call after it");
    add_fragments(edge.gaps, row);
    add_spread(edge.spread, row);
    add_where(where, row);
    row.add("mostly_in", kName, unless_empty(edge.mostly_in),
            "The function with most of its samples");
    row.show("in", kName, place_of(edge));
    const std::string sign = edge.mostly_in.empty()
                                 ? fmt::format("from call site {} to {}", edge.from, edge.to)
                                 : "mostly in " + edge.mostly_in;
    row.show("told by", kName, alike[{place_of(edge), where.before}] > 1 ? sign : "");
    row.show("up to", kName, where.before);
    row.show("share", kFineShare, edge.gaps.time_s / whole_s);
  });
  report.list("edges", "The computation between two sites, most time first", edges);
  report.exhibit(edges, {.title = "Computation between calls",
                         .columns = {"in", "up to", "count", "time_s", "share", "spread"},
                         .details = {"told by"},
                         .most = 8});
}

void describe_sites(const Result& result, double whole_s, Fields& report) {
  const Table sites(result.sites, [&](const analysis::Site& site, Fields& row) {
    row.add("id", kId, row.index, "Its index, by which other tables refer to it");
    add_domain(site.domain, row);
    row.add("name", kName, site.name,
            "The call. A region is two sites with no time: `NAME` and `end of NAME`.",
            {.heading = "call"});
    add_fragments(site.calls, row);
    row.add("estimated", kFlag, true, "Only if some were not timed",
            {.absent = site.calls.untimed == 0});
    row.add("bytes", kAnyBytes, site.bytes, "What the calls moved");
    add_spread(site.spread, row);
    add_path(site.path, row);
    row.show("share", kFineShare, site.calls.time_s / whole_s);
    row.hidden = site.calls.time_s <= 0;
  });
  report.list("sites", "Each call at each of its call paths, most time first", sites);
  report.exhibit(sites, {.title = "Call sites",
                         .columns = {"time_s", "name", "count", "share", "bytes", "spread"},
                         .details = {"called_from"},
                         .most = 6});
}

}  // namespace

void describe_calls(const Result& result, Fields& report) {
  const double whole_s = whole_time_s(result);
  report.list("calls", "Each rank's calls, regions and kernels, by domain and name",
              {result.calls, describe_call});
  describe_call_totals(result, whole_s, report);
  describe_edges(result, whole_s, report);
  describe_sites(result, whole_s, report);
}

void describe_messages(const Result& result, Fields& report) {
  const Table messages(result.messages, describe_message);
  report.list("messages", "Each pair of ranks that exchanged some", messages);
  report.exhibit(messages, {.title = "Messages",
                            .columns = {"from", "to", "count", "bytes"},
                            .largest = "bytes",
                            .most = 6});
}

void describe_message(const analysis::Message& message, Fields& row) {
  row.add("from", kId, message.from, "The sender");
  row.add("to", kId, message.to, "The receiver");
  row.add("count", kCount, message.count, "How many");
  row.add("bytes", kBytes, message.bytes, "Their size in all");
}

}  // namespace lagline::views
