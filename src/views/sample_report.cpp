#include "views/sample_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "views/json_fields.h"
#include "views/words.h"

namespace lagline::views {
namespace {

using analysis::ClassCounts;
using analysis::HotFunction;

/// With fewer, a share is mostly chance.
constexpr uint64_t kFewestSamplesShown = 10;

double share_of(const HotFunction& function, const analysis::SampleProfile& samples) {
  return function.time_s / samples.between_calls_s;
}

bool is_nameless(const HotFunction& function) {
  return function.frame.function.starts_with(function.frame.module + "+0x");
}

/// An address tells the reader nothing, so a stripped file's functions stand as one, by its name.
std::vector<HotFunction> with_nameless_joined(const std::vector<HotFunction>& functions) {
  std::vector<HotFunction> joined;
  std::map<std::string, HotFunction> modules;
  for (const HotFunction& function : functions) {
    HotFunction& sum =
        is_nameless(function) ? modules[function.frame.module] : joined.emplace_back();
    sum.frame.function =
        is_nameless(function) ? "code in " + function.frame.module : function.frame.function;
    sum.samples += function.samples;
    sum.time_s += function.time_s;
  }
  for (const auto& [module, sum] : modules) joined.push_back(sum);
  std::ranges::stable_sort(joined, std::greater(), &HotFunction::time_s);
  return joined;
}

void write_hot_functions(const analysis::Result& result, TextWriter& out) {
  const bool by_rank = result.ranks.size() > 1;
  std::vector<Row> rows;
  for (const HotFunction& function : result.samples.functions) {
    std::vector<std::string>& cells = rows.emplace_back().cells;
    cells = {seconds_text(function.time_s), percent_text(share_of(function, result.samples)),
             frame_text(function.frame), function.frame.module, count_text(function.samples)};
    if (by_rank) cells.push_back(std::to_string(function.spread.max_rank));
  }
  if (rows.empty()) return;
  std::vector<Column> columns = {
      {"time"}, {"share"}, {"function", Column::name}, {"in", Column::name}, {"samples"}};
  if (by_rank) columns.push_back({"top rank"});
  out.heading(fmt::format("Hot functions between calls, sampled{}",
                          by_rank ? " and summed over ranks" : ""));
  constexpr size_t kMostRows = 8;
  out.table(columns, rows, kMostRows);
  const auto first = result.samples.functions.begin();
  if (std::any_of(first, first + std::min(rows.size(), kMostRows), is_nameless)) {
    out.paragraph("FILE+0x... has no name: the file is stripped, or lacks its debug package", 2,
                  Style::faint);
  }
}

void write_class_counts(const analysis::Result& result, TextWriter& out) {
  struct Sum {
    double time_s = 0;
    std::map<std::string, double> values;
  };
  std::map<std::string, Sum> by_place;
  for (const ClassCounts& counts : result.class_counts) {
    Sum& sum = by_place[full_text(counts.where)];
    sum.time_s += counts.time_s;
    for (const auto& [name, value] : counts.values) sum.values[name] += value;
  }
  std::vector<std::pair<std::string, Sum>> sums(by_place.begin(), by_place.end());
  std::ranges::stable_sort(sums, std::greater(), [](const auto& sum) { return sum.second.time_s; });
  std::vector<Row> rows;
  for (const auto& [place, sum] : sums) {
    std::vector<std::string> values;
    values.reserve(sum.values.size());
    for (const auto& [name, value] : sum.values) values.push_back(name + " " + count_text(value));
    rows.push_back(
        {{seconds_text(sum.time_s), place}, {fmt::format("{}", fmt::join(values, "; "))}});
  }
  if (rows.empty()) return;
  out.heading("CPU counters by place, summed over ranks");
  out.table({{"time"}, {"place", Column::name}}, rows, 6);
}

}  // namespace

void write_sample_summary(const analysis::Result& result, TextWriter& out) {
  constexpr size_t kMostNamed = 3;
  constexpr size_t kWidestName = 44;
  constexpr size_t kRoom = TextWriter::kColumns - sizeof "  hot:  of compute";
  std::string line;
  const std::vector<HotFunction> functions = with_nameless_joined(result.samples.functions);
  for (size_t i = 0; i < std::min(functions.size(), kMostNamed); ++i) {
    const double share = share_of(functions[i], result.samples);
    const std::string part = fmt::format(
        "{}{} {}", i > 0 ? ", " : "", shorten(printable(functions[i].frame.function), kWidestName),
        percent_text(share));
    if (functions[i].samples < kFewestSamplesShown || share < 0.05 ||
        columns_of(line + part) > kRoom) {
      break;
    }
    line += part;
  }
  if (!line.empty()) out.unbroken("  hot: " + line + " of compute");

  // The user asked for these, and should not have to look for why they are missing.
  std::map<std::string, std::vector<std::string>> missing;
  constexpr std::string_view kPrefix = "counter ";
  for (const analysis::Source& source : result.sources) {
    if (source.active || !source.name.starts_with(kPrefix)) continue;
    missing[source.reason].push_back(source.name.substr(kPrefix.size()));
  }
  for (const auto& [reason, names] : missing) {
    out.paragraph(fmt::format("not counted: {}: {}", fmt::join(names, ", "), reason), 2,
                  Style::plain, 2);
  }
}

void write_sample_sections(const analysis::Result& result, TextWriter& out) {
  write_hot_functions(result, out);
  write_class_counts(result, out);
}

void write_sample_keys(const analysis::Result& result, JsonWriter& json) {
  json.rows("functions", result.samples.functions, [&](const HotFunction& function) {
    const analysis::Frame& frame = function.frame;
    json.field("function", frame.function).text_or_null("module", frame.module);
    json.text_or_null("file", frame.file)
        .field("line", frame.line != 0 ? std::optional(frame.line) : std::nullopt);
    json.field("samples", function.samples).field("time_s", function.time_s);
    json.field("share", share_of(function, result.samples)).field("ranks", function.spread.ranks);
    json.field("max_rank", function.spread.max_rank).field("max_s", function.spread.max_s);
  });
  json.key("class_counters").array([&] {
    for (const ClassCounts& counts : result.class_counts) {
      for (const auto& entry : counts.values) {
        json.object([&] {
          json.field("rank", counts.rank).field("name", entry.first).field("value", entry.second);
          json.field("count", counts.count).field("time_s", counts.time_s);
          write_where(counts.where, json.field("bytes", counts.bytes));
        });
      }
    }
  });
}

}  // namespace lagline::views
