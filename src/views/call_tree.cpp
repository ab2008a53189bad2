// `lagline report --tree` and `--callers`.
#include <fmt/format.h>

#include "analysis/domains/samples/branches.h"
#include "views/report/report.h"
#include "views/table/shown.h"
#include "views/views.h"

namespace lagline::views {
namespace {

using analysis::Branch;

constexpr double kLeastShownShare = 0.01;
/// Deeper branches are drawn no further to the right.
constexpr size_t kMostIndent = 28;

struct TreeRow {
  Branch branch;
  size_t depth = 0;
  /// What is drawn before its name.
  std::string lead;
};

/// A long chain of single callees, marked ">", does not move to the right.
void add_tree_rows(const Branch& parent, const TreeRow& above, double least_s,
                   std::vector<TreeRow>& rows) {
  const auto is_shown = [&](const Branch& branch) { return branch.total_s >= least_s; };
  const bool is_chain = std::ranges::count_if(parent.children, is_shown) == 1;
  const size_t indent = above.lead.size() - (is_chain && above.lead.ends_with("> ") ? 2 : 0);
  const bool is_top = rows.empty();
  for (const Branch& child : parent.children) {
    if (!is_shown(child)) break;
    const TreeRow row{
        {child.frame, child.kind, child.relevance, child.total_s, child.self_s, child.asleep_s},
        is_top ? 0 : above.depth + 1,
        is_top ? "" : std::string(std::min(indent, kMostIndent), ' ') + (is_chain ? "> " : "+ ")};
    rows.push_back(row);
    add_tree_rows(child, row, least_s, rows);
  }
}

Branch requested_tree(const Result& result, const TreeRequest& request) {
  const analysis::SampleProfile& samples = result.samples;
  if (!samples.has_stacks) {
    throw std::runtime_error(
        samples.samples > 0
            ? "this run is from before Lagline sampled whole stacks; record it again"
            : "the run has no samples; it was too short, or `lagline report` says why under Notes");
  }
  const auto whose =
      request.with_idle_threads ? analysis::Sampled::all_threads : analysis::Sampled::busy_threads;
  if (!request.callers_of) return analysis::callees_of_all(samples.tree, whose);
  Branch root = analysis::callers_of(samples.tree, *request.callers_of, whose);
  if (root.children.empty()) {
    throw std::runtime_error(
        fmt::format("no sampled function is named '{}'; `lagline report --tree` shows their names",
                    printable(*request.callers_of)));
  }
  return root;
}

}  // namespace

void write_call_tree(const Result& result, const TreeRequest& request, std::FILE* file) {
  const Branch root = requested_tree(result, request);
  const double all_s =
      result.samples.sampled_s + (request.with_idle_threads ? result.samples.idle_s : 0);
  const bool is_whole = request.all_rows || request.as_json;
  std::vector<TreeRow> rows;
  add_tree_rows(root, {}, is_whole ? 0 : kLeastShownShare * root.total_s, rows);
  const bool upwards = request.callers_of.has_value();
  const Table table(rows, [&](const TreeRow& each, Fields& row) {
    const Branch& branch = each.branch;
    const size_t room = TextWriter::kColumns - (upwards ? 18 : 27) - each.lead.size();
    row.add("depth", kId, each.depth, "0 for the outermost, or for the function that was named");
    add_source(branch.frame, row);
    row.add("module", kName, unless_empty(branch.frame.module), "The executable or library");
    row.add("inlined", kFlag, branch.kind == analysis::FrameKind::inlined, "Into its caller");
    row.add("total_s", kSeconds, branch.total_s, "With all below it");
    row.add("share", kFineShare, branch.total_s / all_s, "Of all sampled time");
    row.add("self_s", kAnySeconds, branch.self_s, "With nothing below it", {.absent = upwards});
    row.show("name", kName, each.lead + shorten(printable(frame_text(branch.frame)), room),
             {.heading = "function"});
  });
  if (request.as_json) {
    return write_json_of([&](Fields& report) { report.list("tree", "", table); }, file);
  }
  const Layout layout{
      .title = upwards ? "Callers, sampled and summed over ranks and threads"
                       : "Call tree, sampled and summed over ranks and threads",
      .columns = {"total_s", "share", upwards ? "" : "self_s", "name"},
      .most = rows.size(),
      .notes = {fmt::format("> is the only {0} shown of the line above, + is one of several.{1}",
                            upwards ? "caller" : "callee",
                            is_whole ? "" : " --all shows those under 1% too.")}};
  TextWriter out(file, request.all_rows);
  write_exhibits([&](Fields& report) { report.exhibit(table, layout); }, out);
}

}  // namespace lagline::views
