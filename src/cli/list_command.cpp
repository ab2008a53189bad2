// `lagline list`: the runs in a folder, a line each.
#include <fmt/format.h>

#include "analysis/analyse.h"
#include "analysis/job/clocks.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/run_search.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

/// Catalogs are enough for that, and much smaller than the rest.
views::ListedRun outline_of(const std::filesystem::path& folder) try {
  format::Run run = format::open_run(folder);
  analysis::align_clocks(run, false);
  analysis::Options options{.read_traces = false};
  options.open_process = [&](size_t file) {
    format::ProcessFile opened = run.open(file);
    opened.keep_catalog_alone();
    return opened;
  };
  const analysis::Result result = analysis::analyse(run, options);
  return {.folder = result.folder,
          .program = result.program,
          .label = result.setup.label,
          .job_id = result.setup.job_id,
          .start_unix_s = result.start_unix_s,
          .wall_s = result.wall_s,
          .ranks = result.ranks.size(),
          .state = result.running         ? "running"
                   : !result.complete()   ? "incomplete"
                   : result.ranks.empty() ? "empty"
                                          : "complete"};
} catch (const std::runtime_error& error) {
  return {.folder = folder.string(), .state = "unreadable", .reason = error.what()};
}

class ListCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"FOLDER", &folder_, "Where the runs are (default: here)"},
            {"--json", &json_, "Print JSON"}};
  }

  int execute() override {
    const std::vector<std::filesystem::path> folders = runs_in(folder_);
    std::vector<views::ListedRun> runs;
    {
      Progress progress(fmt::format("reading {} runs", folders.size()));
      for (const std::filesystem::path& folder : folders) {
        progress.show(static_cast<double>(runs.size()) / folders.size());
        runs.push_back(outline_of(folder));
      }
    }
    views::narrow_standard_output(folders);
    views::write_run_list(runs, json_, stdout);
    return 0;
  }

 private:
  std::string folder_ = ".";
  bool json_ = false;
};

const RegisterCommand<ListCommand> kListCommand("list", "List the runs in a folder, oldest first",
                                                "Examples:\n"
                                                "  lagline list\n"
                                                "  lagline list runs --json");

}  // namespace
}  // namespace lagline::cli
