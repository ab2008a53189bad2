// The comparison of two runs.
#include <fmt/format.h>

#include <algorithm>

#include "views/comparison.h"
#include "views/report/report.h"
#include "views/table/json.h"
#include "views/table/shown.h"
#include "views/views.h"

namespace lagline::views {
namespace {

using analysis::Change;
using analysis::Diff;

/// A smaller share of the first run is left out of the text.
constexpr double kLeastChangeShown = 0.002;

/// The program's, the machine's or nobody's share of the change.
struct DiffShare {
  struct Part {
    const char* key = "";
    double change_s = 0;
    std::string meaning;
  };

  const char* key;
  double change_s;
  std::vector<Part> parts;
  std::string remark;
  Description more_fields = [](Fields&) {};
};

std::vector<DiffShare> shares_of(const Diff& diff) {
  const std::string probe = fmt::format("{:+.1f}%", 100 * (diff.probe_ratio.value_or(1) - 1));
  const auto of_program = [&](Fields& row) {
    const Change* blamed = diff.function_to_blame();
    row.add("uncertainty_s", kSeconds, diff.uncertainty_s, "Of the line between it and the rest");
    row.add("function", kName, unless_empty(blamed != nullptr ? blamed->where.function : ""),
            "The one that holds most of it");
  };
  const auto of_machine = [&](Fields& row) {
    row.add("probe_ratio", kRatio, diff.probe_ratio, "The speed probe's time after, over before");
  };
  return {
      {"program",
       diff.program_s(),
       {{"more_work_s", diff.more_work_s, diff.more_work_s > 0 ? "more passes" : "fewer passes"},
        {"slower_code_s", diff.slower_code_s,
         diff.slower_code_s > 0 ? "longer passes" : "shorter passes"},
        {"traffic_s", diff.traffic_s, "other counts or sizes of messages and I/O"},
        {"crowding_s", diff.crowding_s, "its threads crowded each other"}},
       "give or take " + seconds_text(diff.uncertainty_s),
       of_program},
      {"machine",
       diff.machine_s(),
       {{"preempted_s", diff.preempted_s, "ranks were kept off their CPUs"},
        {"slow_core_s", diff.slow_core_s, "core speed: a fixed test loop took " + probe},
        {"incidents_s", diff.incidents_s, "incidents of memory, network, I/O or GPU"}},
       "",
       of_machine},
      {"unexplained",
       diff.unexplained_s(),
       {{"start_and_end_s", diff.start_and_end_s, "starting and ending the job"},
        {"no_witness_s", diff.no_witness_s, "waiting or slow spells with no witness"}}}};
}

void exhibit_shares(const Diff& diff, Fields& report) {
  std::vector<DiffShare::Part> lines;
  for (const DiffShare& share : shares_of(diff)) {
    lines.push_back({share.key, share.change_s, share.remark});
    for (const DiffShare::Part& part : share.parts) {
      if (std::abs(part.change_s) >= kLeastChangeShown * diff.before_s)
        lines.push_back({"", part.change_s, part.meaning});
    }
  }
  const Table table(lines, [&](const DiffShare::Part& line, Fields& row) {
    row.show("share of", kWord, line.key);
    row.show("change", kChange, line.change_s);
    row.show(
        "of before", kFineShare, line.change_s / diff.before_s,
        {.text = *line.key == '\0' ? " "
                                   : fmt::format("{:+.1f}%", 100 * line.change_s / diff.before_s)});
    row.show("what", kName, line.meaning);
  });
  report.exhibit(table, {.title = "Who did it",
                         .columns = {"share of", "change", "of before", "what"},
                         .most = SIZE_MAX});
}

std::string signs_text(const Change& change) {
  std::vector<std::string> signs;
  if (std::abs(change.after.count - change.before.count) > 0.01 * change.before.count) {
    signs.push_back(counted(std::llround(change.before.count), "time") + ", then " +
                    count_text(change.after.count));
  }
  const double preempted_s = change.after.preempted_s - change.before.preempted_s;
  if (std::abs(preempted_s) > 0.1 * std::abs(change.change_s())) {
    signs.push_back(change_text(preempted_s) + " preempted");
  }
  return joined(signs, "; ");
}

void describe_change(const Change& change, Fields& row) {
  constexpr const char* kKinds[] = {"call", "edge", "kernel", "function"};
  const auto& [kind, where, before, after, is_count_the_programs] = change;
  row.add("kind", kWord, kKinds[kind], "What sort of code it is");
  add_where(where, row);
  row.add("change_s", kChange, change.change_s(), "After minus before");
  row.add("uncertainty_s", kSeconds, change.uncertainty_s(), "Of that", {.heading = "+/-"});
  row.add("before_s", kSeconds, before.time_s, "A rank's mean time in the first run");
  row.add("after_s", kSeconds, after.time_s, "In the second");
  row.add("before_count", kNumber, before.count, "A rank's mean passes in the first run");
  row.add("after_count", kNumber, after.count, "In the second");
  row.add("preempted_change_s", kChange, after.preempted_s - before.preempted_s, "Of `change_s`");
  row.show("what", kName,
           kind == Change::function ? frame_text({where.function, where.file, where.line})
           : kind == Change::call   ? where.call
                                    : brief_text(where));
  row.show("signs", kName, signs_text(change));
}

void describe_difference(const analysis::SetupDifference& difference, Fields& row) {
  row.add("name", kName, difference.name, "A resource, a variable or a library",
          {.heading = "what"});
  row.add("before", kName, unless_empty(difference.before), "Null if it was not set or not used",
          {.text = difference.before.empty() ? "(none)" : ""});
  row.add("after", kName, unless_empty(difference.after), "The same for the second side",
          {.text = difference.after.empty() ? "(none)" : ""});
}

/// Of the calls that are made several times as often or as rarely, the one where that is starkest.
const Change* most_changed_count(const Diff& diff) {
  constexpr double kLeastFactor = 3, kLeastCalls = 20;
  const Change* most = nullptr;
  double most_factor = kLeastFactor;
  for (const Change& change : diff.changes) {
    const auto [few, many] = std::minmax(change.before.count, change.after.count);
    const double factor = many / std::max(few, 1.0);
    if (!change.is_count_the_programs || many < kLeastCalls || factor <= most_factor) continue;
    std::tie(most, most_factor) = std::pair(&change, factor);
  }
  return most;
}

}  // namespace

void describe_path(const analysis::ChangedPath& path, Fields& row) {
  constexpr size_t kCallersShown = 3;
  row.add("frames", kName, path.frames, "Outermost first");
  row.add("is_waiting", kFlag, path.is_waiting,
          "It ends in an intercepted call, sleep or spinning");
  row.add("change_s", kChange, path.change_s(), "After minus before");
  row.add("before_s", kSeconds, path.before_s, "Wall time, with all that it calls");
  row.add("after_s", kSeconds, path.after_s, "The same for the second side");
  std::vector<std::string> callers(path.frames.rbegin(), path.frames.rend());
  row.show("what", kName, callers.empty() ? "" : callers.front());
  callers.resize(std::min(callers.size(), kCallersShown + 1));
  if (!callers.empty()) callers.erase(callers.begin());
  row.show("called from", kName, callers.empty() ? "" : "from " + joined(callers, " < "));
}

std::string diff_headline(const Diff& diff) {
  const std::string_view verdict = diff.verdict();
  std::string blame = fmt::format("the {} did it", verdict);
  if (verdict == "both") blame = "program and machine both changed";
  if (verdict == "unexplained") blame = "no witness says why";
  if (verdict == "none") {
    const bool is_large = std::abs(diff.change_s()) > 2 * analysis::kRunToRunShare * diff.before_s;
    blame = is_large ? "the runs vary too much to tell" : "within the noise";
  }
  return fmt::format("{}, then {} ({:+.1f}%): {}", seconds_text(diff.before_s),
                     seconds_text(diff.after_s), 100 * diff.change_s() / diff.before_s, blame);
}

std::vector<std::string> diff_leads(const Diff& diff) {
  std::vector<std::string> leads;
  if (const Change* call = most_changed_count(diff)) {
    leads.push_back(fmt::format("{} called {} {}, then {}",
                                shorten(printable(brief_text(call->where)), 44), call->where.call,
                                counted(std::llround(call->before.count), "time"),
                                count_text(call->after.count)));
  }
  const bool blames_program = diff.verdict() == "program" || diff.verdict() == "both";
  if (blames_program && std::abs(diff.crowding_s) > std::abs(diff.program_s()) / 2) {
    leads.push_back(fmt::format("the job's own threads took the cores from each other for {} {}",
                                seconds_text(std::abs(diff.crowding_s)),
                                diff.crowding_s > 0 ? "more" : "less"));
  }
  if (const Change* function = diff.function_to_blame()) {
    leads.push_back(fmt::format("mostly in {}, which {} by {}",
                                shorten(printable(function->where.function), 44),
                                function->change_s() > 0 ? "grew" : "shrank",
                                seconds_text(std::abs(function->change_s()))));
  }
  if (diff.before_runs + diff.after_runs > 2) {
    leads.push_back(fmt::format(
        "means of {} and {}{}", diff.before_runs, counted(diff.after_runs, "run"),
        diff.wall_uncertainty_s
            ? "; by their spread, give or take " + seconds_text(*diff.wall_uncertainty_s)
            : ", too few to show their spread"));
  }
  return leads;
}

void describe_diff(const Diff& diff, Fields& report) {
  report.add("schema", kId, 1, "Keys may be added while it stays 1");
  report.add("verdict", kWord, diff.verdict(), "Who did it");
  report.add("before_s", kSeconds, diff.before_s, "The first run's length");
  report.add("after_s", kSeconds, diff.after_s, "The second's");
  report.add("change_s", kChange, diff.change_s(), "After minus before");
  report.add("before_runs", kCount, diff.before_runs, "The runs of the first side");
  report.add("after_runs", kCount, diff.after_runs, "Of the second");
  report.add("uncertainty_s", kSeconds, diff.wall_uncertainty_s, "Of `change_s`, by their spread");
  for (const DiffShare& share : shares_of(diff)) {
    report.object(share.key, "A share of that", [&](Fields& row) {
      row.add("change_s", kChange, share.change_s, "The sum of its parts");
      row.add("percent", kNumber, 100 * share.change_s / diff.before_s, "Of `before_s`");
      for (const auto& part : share.parts) row.add(part.key, kChange, part.change_s, part.meaning);
      share.more_fields(row);
    });
  }
  report.list("changes", "Each piece of code, largest change first",
              {diff.changes, describe_change});
  report.add("notes", kName, diff.notes, "What makes the runs hard to compare");

  exhibit_shares(diff, report);
  const Table differences(diff.differences, describe_difference), paths(diff.paths, describe_path);
  report.list("differences", "In how the runs were made", differences);
  report.exhibit(differences, {.title = "The runs were made differently",
                               .columns = {"name", "before", "after"}});
  report.list("paths", "Where the call tree changed, largest change first", paths);
  report.exhibit(paths, {.title = "Call paths, in wall time",
                         .columns = {"change_s", "before_s", "after_s", "what"},
                         .details = {"called from"},
                         .most = 6});

  const auto exhibit = [&](const char* title, std::set<Change::Kind> kinds, const Keys& details) {
    const auto if_clear = [&](const Change& change, Fields& row) {
      describe_change(change, row);
      const double least_s = std::max(change.uncertainty_s(), kLeastChangeShown * diff.before_s);
      row.hidden = !kinds.contains(change.kind) || !(std::abs(change.change_s()) > least_s);
    };
    report.exhibit({diff.changes, if_clear},
                   {.title = title,
                    .columns = {"change_s", "uncertainty_s", "before_s", "after_s", "what"},
                    .details = details,
                    .most = 6});
  };
  exhibit("Functions without their callees, in wall time", {Change::function}, {});
  exhibit("Calls and the computation between them, per rank", {Change::call, Change::edge},
          {"place", "signs"});
  exhibit("Kernels, per rank", {Change::kernel}, {"signs"});
}

void write_diff_text(const Diff& diff, std::FILE* file, bool all_rows) {
  TextWriter out(file, all_rows);
  out.paragraph("lagline: " + diff_headline(diff), 0, Style::strong);
  for (const std::string& lead : diff_leads(diff)) out.paragraph(lead, 2, Style::plain, 2);
  for (const std::string& note : diff.notes) out.paragraph(note, 2, Style::alarm, 2);
  write_exhibits([&](Fields& report) { describe_diff(diff, report); }, out);
}

void write_diff_json(const Diff& diff, std::FILE* out) {
  write_json_of([&](Fields& report) { describe_diff(diff, report); }, out);
}

}  // namespace lagline::views
