// `lagline diff`: what changed between two runs, and whether the program or the machine did it.
#include <fmt/format.h>

#include <cmath>
#include <map>

#include "cli/analyse_run.h"
#include "cli/command.h"
#include "cli/load_run.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

std::vector<analysis::AnalysedRun> read_side(const std::vector<std::string>& folders) {
  std::vector<analysis::AnalysedRun> side;
  std::map<uint64_t, std::string> seen;
  for (const std::string& folder : folders) {
    const std::string name = views::printable(folder);
    auto& [run, result] = side.emplace_back(analysis::AnalysedRun{load_run(folder)});
    // Copies of one run would seem to have no spread.
    if (const auto [first, is_new] = seen.try_emplace(identity_of_run(run), name); !is_new)
      throw UsageError(fmt::format("{} is the same run as {}; give it once", name, first->second));
    result = analyse_with_progress(run, {.read_traces = false}, "reading " + name);
    if (result.ranks.empty()) {
      throw std::runtime_error(
          fmt::format("nothing was recorded in {}; `lagline report` says why", name));
    }
  }
  return side;
}

class DiffCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &before_, "The run to compare with, and then the run to judge", "", true},
        {"--vs", &after_, "Judge these runs against all that stand before --vs", "RUN", false,
         true},
        {"--json", &json_, "Print JSON"},
        {"--html", &page_, "Write a page with a differential flame graph", "FILE"},
        {"--all", &all_rows_, "Show every row of each table"},
        {"--fail-above", &limit_percent_, "Exit 1 if the program's share is larger", "PERCENT"},
    };
  }

  int execute() override {
    if (limit_percent_ && !(*limit_percent_ >= 0 && std::isfinite(*limit_percent_))) {
      throw UsageError("--fail-above takes a percentage of 0 or more, such as 10");
    }
    if (json_ && !page_.empty()) throw UsageError("--html and --json exclude each other; give one");
    const std::vector<std::filesystem::path> all = split_sides();
    const std::vector<analysis::AnalysedRun> before = read_side(before_), after = read_side(after_);
    const analysis::Diff diff = analysis::compare(before, after);
    if (page_.empty()) {
      views::narrow_standard_output(all);
      json_ ? views::write_diff_json(diff, stdout)
            : views::write_diff_text(diff, stdout, all_rows_);
      std::fflush(stdout);
    } else {
      views::OutputFile file(page_, all);
      views::write_diff_page(diff, file.get());
      file.finish();
    }
    if (!limit_percent_) return 0;
    for (const auto* side : {&before, &after}) {
      for (const analysis::AnalysedRun& run : *side) check_whole(run.result);
    }
    check_limit(diff, *limit_percent_);
    return 0;
  }

 private:
  /// Returns the runs of both.
  std::vector<std::filesystem::path> split_sides() {
    std::vector<std::filesystem::path> all(before_.begin(), before_.end());
    all.insert(all.end(), after_.begin(), after_.end());
    if (!after_.empty()) return all;
    if (before_.size() != 2)
      throw UsageError("give two runs, or put --vs between the runs before and the runs after");
    after_ = {before_.back()};
    before_.pop_back();
    return all;
  }

  /// A run that crashed early would pass as a quick one.
  static void check_whole(const analysis::Result& result) {
    if (result.complete()) return;
    throw std::runtime_error(
        views::printable(fmt::format("{} is incomplete ({}); --fail-above needs whole runs",
                                     result.folder, result.problems.front())));
  }

  static void check_limit(const analysis::Diff& diff, double limit_percent) {
    const double percent = 100 * diff.program_s() / diff.before_s;
    if (percent <= limit_percent || !diff.is_program_beyond_doubt()) return;
    throw std::runtime_error(fmt::format("the program's share, {:+.1f}%, is above the limit of {}%",
                                         percent, limit_percent));
  }

  std::vector<std::string> before_;
  std::vector<std::string> after_;
  std::string page_;
  bool json_ = false;
  bool all_rows_ = false;
  std::optional<double> limit_percent_;
};

const RegisterCommand<DiffCommand> diff_command(
    "diff", "Say what changed between two runs: the program or the machine",
    "Examples:\n"
    "  lagline diff yesterday today\n"
    "  lagline diff old-1 old-2 old-3 --vs new-1 new-2 new-3\n"
    "  lagline diff main-run branch-run --fail-above 10");

}  // namespace
}  // namespace lagline::cli
