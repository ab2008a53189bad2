// The runs of a folder, a line each.
#include <fmt/chrono.h>

#include "views/table/json.h"
#include "views/views.h"

namespace lagline::views {
namespace {

void describe_listed(const ListedRun& run, Fields& row) {
  const bool is_read = run.reason.empty();
  row.add("run", kName, run.folder, "Its folder or pack");
  row.add("program", kName, unless_empty(run.program), "The program's name");
  row.add("label", kName, unless_empty(run.label), "From `--label`");
  row.add("job_id", kName, unless_empty(run.job_id), "The scheduler's");
  row.add("start_unix_s", kSeconds, known_if(is_read, run.start_unix_s), "When it began");
  row.add("wall_s", kSeconds, known_if(is_read, run.wall_s), "Its length");
  row.add("rank_count", kCount, known_if(is_read, run.ranks), "Its ranks");
  row.add("state", kWord, run.state, "Whether it is whole");
  row.add("reason", kName, unless_empty(run.reason), "Why it cannot be read");
}

Row row_of(const ListedRun& run) {
  if (!run.reason.empty()) return {{run.folder, "", "", "", "", run.state}, {run.reason}};
  std::vector<std::string> notes = {run.state == "complete" ? "" : run.state, run.label,
                                    run.job_id.empty() ? "" : "job " + run.job_id};
  std::erase(notes, "");
  const auto start = static_cast<std::time_t>(run.start_unix_s);
  return {{run.folder, fmt::format("{:%m-%d %H:%M}", fmt::localtime(start)), run.program,
           count_text(run.ranks), seconds_text(run.wall_s), joined(notes, ", ")}};
}

}  // namespace

void write_run_list(const std::vector<ListedRun>& runs, bool as_json, std::FILE* file) {
  if (as_json) {
    const auto describe = [&](Fields& list) {
      list.add("schema", kId, 1, "Keys may be added while it stays 1");
      list.list("runs", "Oldest first", {runs, describe_listed});
    };
    return write_json_of(describe, file);
  }
  std::vector<Row> rows;
  rows.reserve(runs.size());
  for (const ListedRun& run : runs) rows.push_back(row_of(run));
  // A folder's name is for copying, and so is never cut.
  TextWriter(file, true)
      .table({{"run", Column::word},
              {"started", Column::word},
              {"program", Column::name},
              {"ranks"},
              {"time"},
              {"notes", Column::name}},
             rows);
}

}  // namespace lagline::views
