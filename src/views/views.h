// The door of this folder: results as text, JSON, a page, and other tools' formats.
#pragma once

#include <cstdio>

#include "analysis/derived/diff.h"
#include "analysis/derived/graph.h"
#include "analysis/derived/recurrence.h"
#include "analysis/model/result.h"
#include "views/base/output_file.h"
#include "views/base/text_writer.h"
#include "views/base/words.h"
#include "views/export/export.h"
#include "views/table/json.h"
#include "views/watch.h"

namespace lagline::views {

// One run. docs/report.md, json.md and page.md describe them.

/// The first screen: the verdict, and the next command to type.
void write_summary(const analysis::Result& result, std::FILE* out);
/// One screen, for a result that has a hang.
void write_hang_report(const analysis::Result& result, std::FILE* file);
/// The verdict, then the profile. Tables are cut to their first rows unless `all_rows` is given.
void write_text(const analysis::Result& result, std::FILE* out, bool all_rows = false);
void write_json(const analysis::Result& result, std::FILE* out);
/// One file that needs no network.
void write_page(const analysis::Result& result, std::FILE* out);

// docs/sampling.md
struct TreeRequest {
  /// Absent for the tree from the top down.
  std::optional<std::string> callers_of;
  bool with_idle_threads = false;
  bool all_rows = false;
  bool as_json = false;
};
/// Throws std::runtime_error if the run has no stacks, or none with that function.
void write_call_tree(const analysis::Result& result, const TreeRequest& request, std::FILE* file);

// docs/graph.md
void write_graph_dot(const analysis::Graph& graph, std::FILE* out);
void write_graph_json(analysis::Graph graph, std::FILE* out);

// docs/diff.md
void write_diff_text(const analysis::Diff& diff, std::FILE* file, bool all_rows);
void write_diff_json(const analysis::Diff& diff, std::FILE* out);
void write_diff_page(const analysis::Diff& diff, std::FILE* out);

// Many runs. docs/runs.md and scale.md
struct ListedRun {
  std::string folder;
  std::string program = {};
  std::string label = {};
  std::string job_id = {};
  double start_unix_s = 0;
  double wall_s = 0;
  size_t ranks = 0;
  /// "complete", "incomplete", "running", "empty", or "unreadable" with a reason.
  std::string state;
  std::string reason = {};
};
inline constexpr char kNoScaling[] =
    "no scaling is shown: that needs complete runs of one program, each of one launch, on "
    "different numbers of cores";
void write_run_list(const std::vector<ListedRun>& runs, bool as_json, std::FILE* file);
void write_recurrence_page(const analysis::Recurrence& recurrence, std::FILE* out);
void write_recurrence_text(const analysis::Recurrence& recurrence, std::FILE* file, bool all_rows);
void write_recurrence_json(const analysis::Recurrence& recurrence, std::FILE* file);

}  // namespace lagline::views
