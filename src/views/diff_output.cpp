#include "views/diff_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "views/json_fields.h"
#include "views/text_writer.h"
#include "views/words.h"

namespace lagline::views {
namespace {

using analysis::Change;
using analysis::Diff;

/// A smaller share of the first run is left out of the text.
constexpr double kLeastChangeShown = 0.002;

std::string signed_seconds(double seconds) {
  if (std::abs(seconds) < 1e-6) return "0 s";
  return (seconds < 0 ? "-" : "+") + seconds_text(std::abs(seconds));
}

std::string diff_headline(const Diff& diff) {
  const std::string_view verdict = diff.verdict();
  std::string blame = fmt::format("the {} did it", verdict);
  if (verdict == "both") blame = "program and machine both changed";
  if (verdict == "unexplained") blame = "no witness says why";
  if (verdict == "none") blame = "within the noise";
  return fmt::format("lagline: {}, then {} ({:+.1f}%): {}", seconds_text(diff.before_s),
                     seconds_text(diff.after_s), 100 * diff.change_s() / diff.before_s, blame);
}

void write_shares(const Diff& diff, TextWriter& out) {
  std::vector<Row> rows;
  const auto share = [&](const char* name, double part_s, std::string remark = "") {
    rows.push_back({{name, signed_seconds(part_s),
                     fmt::format("{:+.1f}%", 100 * part_s / diff.before_s), std::move(remark)},
                    {},
                    Style::strong});
  };
  const auto part = [&](double part_s, const std::string& meaning) {
    if (std::abs(part_s) < kLeastChangeShown * diff.before_s) return;
    rows.push_back({{"", signed_seconds(part_s), "", meaning}});
  };
  share("program", diff.program_s(), "give or take " + seconds_text(diff.uncertainty_s));
  part(diff.more_work_s, diff.more_work_s > 0 ? "more passes" : "fewer passes");
  part(diff.slower_code_s, diff.slower_code_s > 0 ? "longer passes" : "shorter passes");
  part(diff.traffic_s, "other counts or sizes of messages and I/O");
  share("machine", diff.machine_s());
  part(diff.preempted_s, "ranks were kept off their CPUs");
  part(diff.slow_core_s, fmt::format("core speed: the probe's time {:+.1f}%",
                                     100 * (diff.probe_ratio.value_or(1) - 1)));
  part(diff.incidents_s, "incidents of memory, network, I/O or GPU");
  share("unexplained", diff.unexplained_s());
  part(diff.start_and_end_s, "starting and ending the job");
  part(diff.no_witness_s, "waiting or slow spells with no witness");
  out.blank_line();
  out.table({{"share of", Column::word}, {"change"}, {"of before"}, {"", Column::name}}, rows,
            rows.size());
}

Row change_row(const Change& change) {
  Row row{{signed_seconds(change.change_s()), seconds_text(change.uncertainty_s()),
           seconds_text(change.before.time_s), seconds_text(change.after.time_s),
           change.kind == Change::call ? change.where.call : brief_text(change.where)}};
  if (change.kind == Change::function) {
    row.cells.back() = frame_text({change.where.function, change.where.file, change.where.line});
    return row;
  }
  if (change.kind != Change::kernel) row.details.push_back(full_text(change.where));
  std::vector<std::string> signs;
  if (std::abs(change.after.count - change.before.count) > 0.01 * change.before.count) {
    signs.push_back(fmt::format("{} times, then {}", count_text(change.before.count),
                                count_text(change.after.count)));
  }
  const double preempted_s = change.after.preempted_s - change.before.preempted_s;
  if (std::abs(preempted_s) > 0.1 * std::abs(change.change_s())) {
    signs.push_back(signed_seconds(preempted_s) + " preempted");
  }
  if (!signs.empty()) row.details.push_back(fmt::format("{}", fmt::join(signs, "; ")));
  return row;
}

void write_changes(const Diff& diff, std::initializer_list<Change::Kind> kinds, const char* title,
                   TextWriter& out) {
  std::vector<Row> rows;
  for (const Change& change : diff.changes) {
    const double least_s = std::max(change.uncertainty_s(), kLeastChangeShown * diff.before_s);
    if (std::ranges::count(kinds, change.kind) > 0 && std::abs(change.change_s()) > least_s) {
      rows.push_back(change_row(change));
    }
  }
  if (rows.empty()) return;
  out.heading(title);
  out.table({{"change"}, {"+/-"}, {"before"}, {"after"}, {"what", Column::name}}, rows, 6);
}

}  // namespace

void write_diff_text(const Diff& diff, std::FILE* file, bool all_rows) {
  TextWriter out(file, all_rows);
  out.paragraph(diff_headline(diff), 0, Style::strong);
  if (const Change* function = diff.function_to_blame()) {
    out.paragraph(fmt::format("mostly in {}, which {} by {}",
                              shorten(printable(function->where.function), 44),
                              function->change_s() > 0 ? "grew" : "shrank",
                              seconds_text(std::abs(function->change_s()))));
  }
  for (const std::string& note : diff.notes) out.paragraph(note, 2, Style::alarm, 2);
  write_shares(diff, out);
  write_changes(diff, {Change::function}, "Sampled functions, per rank", out);
  write_changes(diff, {Change::call, Change::edge},
                "Calls and the computation between them, per rank", out);
  write_changes(diff, {Change::kernel}, "Kernels, per rank", out);
}

void write_diff_json(const Diff& diff, std::FILE* out) {
  constexpr const char* kKinds[] = {"call", "edge", "kernel", "function"};
  JsonWriter json(out);
  const auto share = [&](const char* name, double change_s, auto&& write_parts) {
    json.key(name).object([&] {
      json.field("change_s", change_s).field("percent", 100 * change_s / diff.before_s);
      write_parts();
    });
  };
  json.object([&] {
    json.field("schema", 1).field("verdict", diff.verdict());
    json.field("before_s", diff.before_s).field("after_s", diff.after_s);
    json.field("change_s", diff.change_s());
    share("program", diff.program_s(), [&] {
      json.field("uncertainty_s", diff.uncertainty_s).field("more_work_s", diff.more_work_s);
      json.field("slower_code_s", diff.slower_code_s).field("traffic_s", diff.traffic_s);
      const Change* function = diff.function_to_blame();
      json.text_or_null("function", function != nullptr ? function->where.function : "");
    });
    share("machine", diff.machine_s(), [&] {
      json.field("preempted_s", diff.preempted_s).field("slow_core_s", diff.slow_core_s);
      json.field("incidents_s", diff.incidents_s).field("probe_ratio", diff.probe_ratio);
    });
    share("unexplained", diff.unexplained_s(), [&] {
      json.field("start_and_end_s", diff.start_and_end_s).field("no_witness_s", diff.no_witness_s);
    });
    json.rows("changes", diff.changes, [&](const Change& change) {
      write_where(change.where, json.field("kind", kKinds[change.kind]));
      json.field("change_s", change.change_s()).field("uncertainty_s", change.uncertainty_s());
      json.field("before_s", change.before.time_s).field("after_s", change.after.time_s);
      json.field("before_count", change.before.count).field("after_count", change.after.count);
      json.field("preempted_change_s", change.after.preempted_s - change.before.preempted_s);
    });
    json.field("notes", diff.notes);
  });
}

}  // namespace lagline::views
