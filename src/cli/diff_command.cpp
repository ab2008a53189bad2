// `lagline diff`: what changed between two runs, and whether the program or the machine did it.
#include <fmt/format.h>

#include <cmath>

#include "cli/analyse_run.h"
#include "cli/command.h"
#include "cli/load_run.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

analysis::AnalysedRun read_for_diff(const std::string& folder, const char* activity) {
  analysis::AnalysedRun side{load_run(folder)};
  side.result = analyse_with_progress(side.run, {.read_traces = false}, activity);
  if (side.result.ranks.empty()) {
    throw std::runtime_error(fmt::format("nothing was recorded in {}; `lagline report` says why",
                                         views::printable(folder)));
  }
  return side;
}

class DiffCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"BEFORE", &before_, "The run to compare with", "", true},
        {"AFTER", &after_, "The run to judge", "", true},
        {"--json", &json_, "Print JSON"},
        {"--all", &all_rows_, "Show every row of each table"},
        {"--fail-above", &limit_percent_, "Exit 1 if the program's share is larger", "PERCENT"},
    };
  }

  int execute() override {
    if (limit_percent_ && !(*limit_percent_ >= 0 && std::isfinite(*limit_percent_))) {
      throw UsageError("--fail-above takes a percentage of 0 or more, such as 10");
    }
    const analysis::AnalysedRun before = read_for_diff(before_, "reading the first run");
    const analysis::AnalysedRun after = read_for_diff(after_, "reading the second run");
    const analysis::Diff diff = analysis::compare(before, after);
    views::narrow_standard_output({before_, after_});
    json_ ? views::write_diff_json(diff, stdout) : views::write_diff_text(diff, stdout, all_rows_);
    std::fflush(stdout);
    if (!limit_percent_) return 0;
    check_whole(before.result);
    check_whole(after.result);
    check_limit(diff, *limit_percent_);
    return 0;
  }

 private:
  /// A run that crashed early would pass as a quick one.
  static void check_whole(const analysis::Result& result) {
    if (result.complete()) return;
    throw std::runtime_error(
        views::printable(fmt::format("{} is incomplete ({}); --fail-above needs two whole runs",
                                     result.folder, result.problems.front())));
  }

  static void check_limit(const analysis::Diff& diff, double limit_percent) {
    const double percent = 100 * diff.program_s() / diff.before_s;
    if (percent <= limit_percent || diff.program_s() <= diff.uncertainty_s) return;
    throw std::runtime_error(fmt::format("the program's share, {:+.1f}%, is above the limit of {}%",
                                         percent, limit_percent));
  }

  std::string before_;
  std::string after_;
  bool json_ = false;
  bool all_rows_ = false;
  std::optional<double> limit_percent_;
};

const RegisterCommand<DiffCommand> diff_command(
    "diff", "Say what changed between two runs: the program or the machine",
    "Examples:\n"
    "  lagline diff yesterday today\n"
    "  lagline diff main-run branch-run --fail-above 10");

}  // namespace
}  // namespace lagline::cli
