// What samples show: the functions that ran between calls.
#include <fmt/format.h>

#include <algorithm>

#include "views/report/report.h"

namespace lagline::views {
namespace {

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
  std::vector<HotFunction> sums;
  std::map<std::string, HotFunction> modules;
  for (const HotFunction& function : functions) {
    HotFunction& sum = is_nameless(function) ? modules[function.frame.module] : sums.emplace_back();
    sum.frame.function =
        is_nameless(function) ? "code in " + function.frame.module : function.frame.function;
    sum.samples += function.samples;
    sum.time_s += function.time_s;
  }
  for (const auto& [module, sum] : modules) sums.push_back(sum);
  std::ranges::stable_sort(sums, std::greater(), &HotFunction::time_s);
  return sums;
}

}  // namespace

void describe_samples(const Result& result, Fields& report) {
  constexpr size_t kMostRows = 8;
  const std::vector<HotFunction>& hot = result.samples.functions;
  const Table functions(hot, [&](const HotFunction& function, Fields& row) {
    const analysis::Frame& frame = function.frame;
    row.add("function", kName, frame.function, "Or `module+offset` without a name",
            {.text = frame_text(frame)});
    row.add("module", kName, unless_empty(frame.module), "Its file of code", {.heading = "in"});
    row.add("file", kName, unless_empty(frame.file), "Its source", {.text = file_name(frame.file)});
    row.add("line", kId, known_if(frame.line > 0, frame.line), "The line with most samples");
    row.add("samples", kCount, function.samples, "How many fell in it");
    row.add("time_s", kSeconds, function.time_s, "Without its callees");
    row.add("share", kShare, share_of(function, result.samples), "Of sampled time between calls");
    add_spread(function.spread, row);
  });
  report.list("functions", "[Hot functions](sampling.md), summed over ranks, most time first",
              functions);
  const bool summed = result.ranks.size() > 1;
  const bool stripped =
      std::any_of(hot.begin(), hot.begin() + std::min(hot.size(), kMostRows), is_nameless);
  report.exhibit(
      functions,
      {.title = fmt::format("Hot functions between calls, sampled{}",
                            summed ? " and summed over ranks" : ""),
       .columns = {"time_s", "share", "function", "module", "samples", summed ? "max_rank" : ""},
       .most = kMostRows,
       .notes = {stripped
                     ? "FILE+0x... has no name: the file is stripped, or lacks its debug package"
                     : ""}});
}

void write_sample_summary(const Result& result, TextWriter& out) {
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
}

}  // namespace lagline::views
