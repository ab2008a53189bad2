// The list of the report's parts, and the parts that are about the run as a whole.
#include "views/report/report.h"

#include <fmt/format.h>

#include "views/table/json.h"
#include "views/table/shown.h"
#include "views/verdict.h"
#include "views/views.h"

namespace lagline::views {
namespace {

/// Empty if there is an estimate.
std::string why_no_overhead(const Result& result) {
  if (!result.overhead.time || result.wall_s <= 0) return "no rank recorded its own cost";
  const std::vector<std::string>& left_out = result.overhead.left_out;
  return left_out.empty() ? "" : "a run cannot measure " + joined(left_out, ", or ");
}

std::optional<double> overhead_share(const Result& result) {
  if (!why_no_overhead(result).empty()) return std::nullopt;
  return result.overhead.time->total_s() / result.wall_s;
}

std::string overhead_parts_text(const Result& result) {
  const std::string reason = why_no_overhead(result);
  if (!result.overhead.time) return "unavailable: " + reason;
  const analysis::OwnTime& time = *result.overhead.time;
  const std::string parts = fmt::format(
      "{} in calls, {} for sampling, {} to observe and {} to start", seconds_text(time.calls_s),
      seconds_text(time.sampling_s), seconds_text(time.helper_s), seconds_text(time.start_s));
  return reason.empty()
             ? fmt::format("{} of the run: {}", overhead_text(result), parts)
             : fmt::format("The total is unavailable: {}. The rank that lost most lost {}.", reason,
                           parts);
}

}  // namespace

void describe_report(const Result& result, Fields& report) {
  // In the order of the text, each with its section of the page.
  constexpr std::pair<void (*)(const Result&, Fields&), std::string_view> kParts[] = {
      {describe_run, "Time"},
      {describe_hang, "Who and when"},
      {describe_losses, "Who and when"},
      {describe_steps, "Time"},
      {describe_calls, "Calls"},
      {describe_samples, "Functions"},
      {describe_python, "Python"},
      {describe_files, "Files"},
      {describe_regions, "Calls"},
      {describe_kokkos, "Kokkos"},
      {describe_memory, "Memory"},
      {describe_gpus, "GPU"},
      {describe_clocks, "Clocks"},
      {describe_overhead, "Time"},
      {describe_waits, "Waits"},
      {describe_ranks, "Ranks"},
      {describe_threads, "Threads"},
      {describe_messages, "Messages"},
      {describe_exchanges, "Messages"},
      {describe_counters, "Counters"},
      {describe_setup, "Set-up"},
      {describe_caveats, "Not measured"}};
  for (const auto& [describe, section] : kParts) {
    report.section = section;
    describe(result, report);
  }
}

void write_extension_summaries(const Result& result, TextWriter& out) {
  for (const auto write : {write_step_summary, write_counter_summary, write_file_summary,
                           write_gpu_summary, write_kokkos_summary, write_clock_summary}) {
    write(result, out);
  }
}

void write_text(const Result& result, std::FILE* file, bool all_rows) {
  TextWriter out(file, all_rows);
  write_verdict(result, out, false);
  if (result.ranks.empty()) return;
  write_exhibits([&](Fields& report) { describe_report(result, report); }, out);
}

void write_json(const Result& result, std::FILE* out) {
  write_json_of([&](Fields& report) { describe_report(result, report); }, out);
}

void describe_run(const Result& result, Fields& report) {
  report.add("schema", kId, 1, "1. Keys may be added while it stays so.");
  report.add(
      "complete", kFlag, result.complete(),
      "False if a rank is missing or did not end normally, or records were dropped or damaged");
  report.add("problems", kName, result.problems, "Why the run is not complete");
  report.add("running", kFlag, result.running, "Whether a rank still runs on this host");
  report.add("program", kName, result.program, "The program's name");
  report.add("traced", kFlag, result.traced, "Whether `--trace` was given");
  report.add("start_unix_s", kSeconds, result.start_unix_s, "The Unix time of second 0");
  report.add("wall_s", kSeconds, result.wall_s, "The run's length");
  report.add("undisturbed_s", kSeconds, result.undisturbed_s,
             "The same without incidents other than `more-work`");
  report.add("coverage", kShare, result.coverage,
             "Of the main threads' time, from first to last call, in trusted classes");
  const auto pop = result.efficiency.value_or(analysis::Efficiency{NAN, NAN, NAN});
  report.object(
      "efficiency",
      "The POP metrics. Useful time is all time outside MPI, NCCL and Gloo; `MPI_Init` and "
      "`MPI_Finalize` are left out.",
      [&](Fields& row) {
        row.add("parallel", kRatio, pop.parallel, "Load balance times communication");
        row.add("load_balance", kRatio, pop.load_balance, "The mean useful time over the largest");
        row.add("communication", kRatio, pop.communication,
                "The largest useful time over all time");
      });
  report.object("time", "Summed over the ranks' main threads",
                [&](Fields& row) { add_time_split(result.time, row); });
  report.add("missing_ranks", kRanks, result.missing_ranks, "Ranks that left no record");
  report.add("awaited_ranks", kRanks, result.awaited_ranks, "In a hung job, where waiting ends");
  report.add("deadlocked_ranks", kRanks, result.deadlocked_ranks, "Ranks that wait for each other");
  report.add("other_processes", kCount, result.other_processes, "Recorded, but not ranks");
}

std::string overhead_text(const Result& result) {
  const std::optional<double> share = overhead_share(result);
  if (!share) return "";
  const int decimals = *share < 0.001 ? 2 : *share < 0.1 ? 1 : 0;
  return fmt::format("{:.{}f}%", 100 * *share, decimals);
}

void describe_overhead(const Result& result, Fields& report) {
  const analysis::Overhead& overhead = result.overhead;
  const std::string reason = why_no_overhead(result);
  const auto time = overhead.time.value_or(analysis::OwnTime{NAN, NAN, NAN, NAN});
  report.object(
      "overhead", "Lagline's [own cost, estimated](overhead.md#the-reports-own-estimate)",
      [&](Fields& row) {
        row.add("share", kShare, overhead_share(result), "Of `wall_s`");
        row.add("time_s", kSeconds, known_if(overhead_share(result).has_value(), time.total_s()),
                "The sum of the next four");
        row.add("calls_s", kSeconds, time.calls_s, "In the wrappers of calls");
        row.add("sampling_s", kSeconds, time.sampling_s, "In the interrupts that take samples");
        row.add("helper_s", kSeconds, time.helper_s,
                "The observer's time on CPUs that the job uses");
        row.add("start_s", kSeconds, time.start_s, "To start");
        row.add("left_out", kName, overhead.left_out,
                "Costs that a run cannot measure. With any, `share` and `time_s` are null.");
        row.add("reason", kName, unless_empty(reason), "Why figures are null");
      });
  report.exhibit(no_rows(), {.title = "Lagline's own overhead, estimated",
                             .notes = {overhead_parts_text(result)}});
}

void describe_caveats(const Result& result, Fields& report) {
  constexpr size_t kMostInText = 40;
  const auto describe_source = [](const analysis::Source& source, Fields& row) {
    row.add("name", kName, source.name, "A domain, a witness or `counter NAME`");
    row.add("active", kFlag, source.active, "Whether it gave data");
    row.add("reason", kName, unless_empty(source.reason), "Why not, or what it may have missed");
  };
  report.list("sources", "What was measured. Every domain is listed.",
              {result.sources, describe_source});
  report.add("notes", kName, result.notes, "Oddities");

  std::vector<std::string> lines;
  for (const analysis::Source& source : result.sources) {
    if (source.reason.empty() || source.reason == analysis::kNoCallSeen) continue;
    // Most machines lack it, and nothing in the report depends on it.
    if (source.name == "pmu" && !source.active && !report.all_rows) continue;
    lines.push_back(source.name + (source.active ? ": " : " is off: ") + source.reason);
  }
  lines.insert(lines.end(), result.notes.begin(), result.notes.end());
  if (lines.size() > kMostInText && !report.all_rows) {
    lines.resize(kMostInText);
    lines.emplace_back("--all lists the rest");
  }
  report.exhibit(no_rows(), {.title = "Notes", .notes = lines});
}

}  // namespace lagline::views
