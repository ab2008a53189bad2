// What samples show: phases, functions, libraries and source lines.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "views/report/report.h"

namespace lagline::views {
namespace {

using analysis::HotFunction;
using analysis::TimeShare;

/// With fewer, a share is mostly chance.
constexpr uint64_t kFewestSamplesShown = 10;

double share_of(const HotFunction& function, const analysis::SampleProfile& samples) {
  return function.time_s > 0 ? function.time_s / samples.between_calls_s : 0;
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

/// "Dump::write" for "LAMMPS_NS::Dump::write".
std::string_view without_outer_scopes(std::string_view name) {
  const std::string_view head = name.substr(0, name.find_first_of("<("));
  const size_t last = head.rfind("::");
  const size_t before = last != head.npos && last > 0 ? head.rfind("::", last - 1) : head.npos;
  return before != head.npos ? name.substr(before + 2) : name;
}

/// As many of the largest as fit into one line.
std::string shares_line(const std::vector<TimeShare>& shares, size_t room) {
  constexpr size_t kMostNamed = 4;
  constexpr size_t kWidestName = 44;
  constexpr double kLeastShare = 0.05;
  std::string line;
  for (const TimeShare& each : std::span(shares).first(std::min(shares.size(), kMostNamed))) {
    const std::string name = printable(without_outer_scopes(each.frame.function));
    const std::string part = fmt::format("{}{} {}", line.empty() ? "" : ", ",
                                         shorten(name, kWidestName), percent_text(each.share));
    if (each.share < kLeastShare || columns_of(line + part) > room) break;
    line += part;
  }
  return line;
}

/// A step is what the most frequent of the large phases does once, or about once.
std::string runs_text(const std::vector<TimeShare>& phases,
                      const std::optional<analysis::Loop>& loop) {
  constexpr double kLargePhase = 0.1, kFewestSteps = 8;
  double steps = 0;
  for (const TimeShare& phase : phases) {
    if (phase.share >= kLargePhase) steps = std::max(steps, phase.runs.value_or(0));
  }
  if (steps < kFewestSteps) return "";
  if (loop && std::abs(loop->count / steps - 1) < 0.1) steps = loop->count;
  std::vector<std::string> parts;
  for (const TimeShare& phase : phases) {
    if (!phase.runs || phase.share < kLargePhase / 2) continue;
    const double apart = steps / *phase.runs;
    const std::string how = apart < 0.75  ? fmt::format("{:.0f} times in each", 1 / apart)
                            : apart < 1.1 ? "in each"
                            : apart < 3   ? fmt::format("in {} of them", percent_text(1 / apart))
                                          : fmt::format("in 1 of {:.0f}", apart);
    parts.push_back(fmt::format("{} {}", without_outer_scopes(phase.frame.function), how));
  }
  return fmt::format("in {} steps: {}", count_text(steps), joined(parts, ", "));
}

std::string states_text(const analysis::SampleProfile& samples) {
  std::vector<std::string> parts;
  std::vector<std::string> sleeps;
  double asleep_s = 0;
  for (size_t i = 0; i < analysis::kSampleStates; ++i) {
    const bool is_sleep = is_asleep(static_cast<analysis::SampleState>(i));
    asleep_s += is_sleep ? samples.state_s[i] : 0;
    if (samples.state_s[i] < 0.005 * samples.sampled_s) continue;
    (is_sleep ? sleeps : parts)
        .push_back(fmt::format("{} {}", analysis::kSampleStateNames[i],
                               percent_text(samples.state_s[i] / samples.sampled_s)));
  }
  if (!sleeps.empty()) {
    parts.push_back(fmt::format("asleep {} ({})", percent_text(asleep_s / samples.sampled_s),
                                joined(sleeps, ", ")));
  }
  std::string text = fmt::format("Of {} in all busy threads: {}.", seconds_text(samples.sampled_s),
                                 joined(parts, ", "));
  if (samples.cut_s >= 0.01 * samples.sampled_s) {
    text += fmt::format(" The callers of {} are not all known.",
                        percent_text(samples.cut_s / samples.sampled_s));
  }
  return text + " `--tree` shows who calls what.";
}

void describe_phases(const analysis::SampleProfile& samples, Fields& report) {
  report.object(
      "sampling", "[Samples](sampling.md), summed over ranks and threads", [&](Fields& row) {
        const auto if_known = [&](double value) { return known_if(samples.has_stacks, value); };
        row.add("samples", kCount, samples.samples, "How many there are");
        row.add("dropped", kCount, samples.dropped, "How many more were lost or torn");
        row.add("time_s", kSeconds, samples.sampled_s, "What they stand for, without idle threads");
        row.add("cut_s", kSeconds, samples.cut_s, "The part whose callers are not all known");
        row.add("idle_s", kSeconds, if_known(samples.idle_s), "The waiting of idle threads");
        row.object("states", "`time_s` by [what the threads did](sampling.md#running-or-asleep)",
                   [&](Fields& states) {
                     for (size_t i = 0; i < analysis::kSampleStates; ++i) {
                       states.add(analysis::kSampleStateNames[i], kSeconds,
                                  if_known(samples.state_s[i]),
                                  i < static_cast<size_t>(analysis::SampleState::lock) ? "On a core"
                                                                                       : "Asleep");
                     }
                   });
      });
  const Table phases(samples.phases, [](const TimeShare& phase, Fields& row) {
    add_source(phase.frame, row);
    row.add("time_s", kSeconds, phase.time_s, "With its callees, but for other phases");
    row.add("share", kShare, phase.share, "Of the time of the threads that count");
    row.add("runs", kCount, phase.runs ? std::optional(std::round(*phase.runs)) : std::nullopt,
            "How often one rank ran it, where the calls around it tell");
  });
  report.list("phases", "The few [functions that hold the time](sampling.md#phases)", phases);
  if (samples.samples < kFewestSamplesShown) return;
  report.exhibit(phases, {.title = "Phases, sampled",
                          .columns = {"time_s", "share", "runs", "function"},
                          .most = 6,
                          .notes = {states_text(samples)}});
}

void describe_libraries_and_lines(const analysis::SampleProfile& samples, Fields& report) {
  const Table libraries(samples.libraries, [](const TimeShare& library, Fields& row) {
    row.add("module", kName, library.frame.module, "Or a remark in brackets, such as `(kernel)`");
    row.add("time_s", kSeconds, library.time_s, "With the innermost frame there");
    row.add("share", kShare, library.share, "Of the sampled time on a core");
  });
  report.list("libraries", "Time on a core by executable or library, most first", libraries);
  const Table lines(samples.lines, [](const TimeShare& line, Fields& row) {
    add_source(line.frame, row);
    row.add("time_s", kSeconds, line.time_s, "With the runtimes and the calls below it");
    row.add("share", kShare, line.share, "Of `sampling.time_s`");
    row.show("source", kName, fmt::format("{}:{}", file_name(line.frame.file), line.frame.line),
             {.heading = "line"});
  });
  report.list("lines", "Time by the innermost source line of the program's own, most first", lines);
  if (samples.samples < kFewestSamplesShown) return;
  report.exhibit(libraries, {.title = "Time on a core by library, sampled",
                             .columns = {"time_s", "share", "module"},
                             .most = 5});
  report.exhibit(lines, {.title = "Time by source line, sampled",
                         .columns = {"time_s", "share", "source", "function"},
                         .most = 6});
}

void describe_functions(const Result& result, Fields& report) {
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
    row.add("total_s", kSeconds, function.total_s, "With its callees, running or asleep");
    row.hidden = function.samples == 0;
  });
  report.list("functions", "[Hot functions](sampling.md) and then their callers, summed over ranks",
              functions);
  const bool summed = result.ranks.size() > 1;
  const bool stripped = std::ranges::any_of(
      std::span(hot).first(std::min(hot.size(), kMostRows)),
      [](const HotFunction& each) { return each.samples > 0 && is_nameless(each); });
  report.exhibit(
      functions,
      {.title = fmt::format("Hot functions between calls, sampled{}",
                            summed ? " and summed over ranks" : ""),
       .columns = {"time_s", "share", result.samples.has_stacks ? "total_s" : "", "function",
                   "module", "samples", summed ? "max_rank" : ""},
       .most = kMostRows,
       .notes = {stripped
                     ? "FILE+0x... has no name: the file is stripped, or lacks its debug package"
                     : ""}});
}

}  // namespace

void describe_samples(const Result& result, Fields& report) {
  describe_phases(result.samples, report);
  describe_functions(result, report);
  describe_libraries_and_lines(result.samples, report);
}

void write_sample_summary(const Result& result, TextWriter& out) {
  const analysis::SampleProfile& samples = result.samples;
  if (samples.has_stacks) {
    const std::string line = shares_line(samples.phases, TextWriter::kColumns - sizeof "  time: ");
    if (line.empty() || samples.samples < kFewestSamplesShown) return;
    out.unbroken("  time: " + line);
    if (const std::string runs = runs_text(samples.phases, result.loop); !runs.empty())
      out.paragraph(runs, 8);
    return;
  }
  std::vector<TimeShare> hot;
  for (const HotFunction& function : with_nameless_joined(samples.functions)) {
    if (function.samples < kFewestSamplesShown) break;
    hot.push_back({function.frame, function.time_s, share_of(function, samples)});
  }
  const std::string line = shares_line(hot, TextWriter::kColumns - sizeof "  hot:  of compute");
  if (!line.empty()) out.unbroken("  hot: " + line + " of compute");
}

}  // namespace lagline::views
