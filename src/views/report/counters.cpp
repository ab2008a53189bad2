// The counters of --counters.
#include <fmt/format.h>

#include <map>

#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::ClassCounts;

void describe_counter(const analysis::Counter& counter, Fields& row) {
  row.add("rank", kId, counter.rank, "The rank that read it");
  row.add("device", kId, counter.device, "The GPU; null for the CPU");
  row.show("on", kWord, counter.device ? fmt::format("GPU {}", *counter.device) : "CPU");
  row.add("name", kName, counter.name, "As in `--counters`");
  row.add("value", kNumber, counter.value, "Over the whole run");
}

struct ClassCount {
  const ClassCounts* counts = nullptr;
  std::string_view name;
  double value = 0;
};

void describe_class_count(const ClassCount& count, Fields& row) {
  static const ClassCounts kNone;
  const ClassCounts& counts = count.counts != nullptr ? *count.counts : kNone;
  row.add("rank", kId, counts.rank, "The rank that read it");
  row.add("name", kName, count.name, "As in `--counters`");
  row.add("value", kNumber, count.value, "Within this class");
  row.add("count", kCount, counts.count, "The class's passes");
  row.add("time_s", kSeconds, counts.time_s, "Their time");
  row.add("bytes", kBytes, counts.bytes,
          "Of the call, or of the one that the computation leads to");
  add_where(counts.where, row);
}

struct PlaceCounts {
  double time_s = 0;
  std::map<std::string, double> values;
};

void describe_place_counts(const std::pair<std::string, PlaceCounts>& place, Fields& row) {
  std::vector<std::string> values;
  for (const auto& [name, sum] : place.second.values)
    values.push_back(name + " " + count_text(sum));
  row.show("time_s", kSeconds, place.second.time_s);
  row.show("place", kName, place.first);
  row.show("values", kName, joined(values, "; "));
}

}  // namespace

void describe_counters(const Result& result, Fields& report) {
  const Table counters(result.counters, describe_counter);
  report.list("counters", "Each rank's totals", counters);
  report.exhibit(counters,
                 {.title = "Counters", .columns = {"name", "rank", "on", "value"}, .most = 24});

  std::vector<ClassCount> all;
  std::map<std::string, PlaceCounts> places;
  for (const ClassCounts& counts : result.class_counts) {
    PlaceCounts& place = places[full_text(counts.where)];
    place.time_s += counts.time_s;
    for (const auto& [name, value] : counts.values) {
      all.push_back({&counts, name, value});
      place.values[name] += value;
    }
  }
  report.list("class_counters",
              "The [CPU's counters](sampling.md#cpu-counters) in each rank's 40 longest classes",
              {all, describe_class_count});
  report.exhibit({entries_of(places), describe_place_counts},
                 {.title = "CPU counters by place, summed over ranks",
                  .columns = {"time_s", "place"},
                  .details = {"values"},
                  .largest = "time_s",
                  .most = 6});
}

void write_counter_summary(const Result& result, TextWriter& out) {
  // The user asked for these, and should not have to look for why they are missing.
  std::map<std::string, std::vector<std::string>> missing;
  constexpr std::string_view kPrefix = "counter ";
  for (const analysis::Source& source : result.sources) {
    if (source.active || !source.name.starts_with(kPrefix)) continue;
    missing[source.reason].push_back(source.name.substr(kPrefix.size()));
  }
  for (const auto& [reason, names] : missing) {
    out.paragraph("not counted: " + joined(names, ", ") + ": " + reason, 2, Style::plain, 2);
  }
}

}  // namespace lagline::views
