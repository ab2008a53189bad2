// `lagline report`: where the time went and why the run was slow; for many runs, which machines
// slow them again and again, and how they scale.
#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "cli/analyse_run.h"
#include "cli/command.h"
#include "cli/load_run.h"
#include "cli/progress.h"
#include "cli/run_search.h"
#include "cli/shared_work.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

class ReportCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &folders_,
         "A run's folder or pack (default: the newest here), or several to compare"},
        {"--json", &json_, "Print JSON"},
        {"--html", &page_, "Write a page that works offline", "FILE"},
        {"--summary", &summary_, "Print only the summary that `lagline run` printed"},
        {"--all", &all_rows_, "Show every row of each table, and every note"},
        {"--tree", &tree_, "Print the sampled call tree, from the top down"},
        {"--callers", &callers_, "Print who calls a function, and who calls those", "NAME"},
        {"--idle-threads", &idle_threads_, "With --tree or --callers: show threads that only wait"},
        {"--culprits", &culprits_, "List the hosts and GPUs that slow the runs, even for one run"},
        {"--weak", &weak_, "For runs at several sizes: the work grew with the cores"},
        {"--no-mpi", &no_mpi_, "Under mpirun or srun, do not share the work with the other ranks"},
        {"--timing", &timing_, "Say on standard error how long each stage of the analysis took"},
    };
  }

  int execute() override {
    if (weak_ && folders_.size() < 2) throw UsageError("--weak compares runs; give two or more");
    culprits_ = culprits_ || folders_.size() > 1;
    if (json_ && summary_) throw UsageError("--json and --summary exclude each other; give one");
    if (!page_.empty() && (json_ || summary_)) {
      throw UsageError("--html excludes --json and --summary; give one");
    }
    if (culprits_ && summary_) throw UsageError("--summary shows one run; give one");
    check_tree_usage();
    if (folders_.empty()) {
      folders_ = {runs_in(".").back()};
      fmt::print(stderr, "lagline: the newest run here is {}\n", views::printable(folders_[0]));
    }
    if (page_.empty()) views::narrow_standard_output({folders_.begin(), folders_.end()});
    const auto work = [this](analysis::Options options) {
      if (timing_) options.stage_done = stage_printer();
      options.read_traces = !summary_ && !culprits_ && !wants_tree();
      culprits_ ? report_many(options) : report_one(options);
    };
    no_mpi_ ? work({}) : share_work(request(), work);
    return 0;
  }

 private:
  bool wants_tree() const { return tree_ || !callers_.empty(); }

  void check_tree_usage() const {
    if (tree_ && !callers_.empty()) {
      throw UsageError("--tree and --callers exclude each other; give one");
    }
    if (wants_tree() && (culprits_ || summary_ || !page_.empty())) {
      throw UsageError("--tree and --callers show one run, as text or with --json");
    }
    if (idle_threads_ && !wants_tree()) {
      throw UsageError("--idle-threads is for --tree and --callers; give one of those");
    }
  }

  std::string request() const {
    std::string text = fmt::format("{} {} {} {} {} {} {} {} {}", weak_, json_, summary_, all_rows_,
                                   culprits_, page_, tree_, callers_, idle_threads_);
    for (const std::string& folder : folders_) text += '\0' + folder;
    return text;
  }

  void report_one(const analysis::Options& options) const {
    const analysis::Result result = analyse_run(folders_[0], options);
    if (!page_.empty()) {
      views::OutputFile file(page_, {folders_[0]});
      views::write_page(result, file.get());
      file.finish();
    } else if (wants_tree()) {
      const auto callers_of = tree_ ? std::nullopt : std::optional(callers_);
      views::write_call_tree(result, {callers_of, idle_threads_, all_rows_, json_}, stdout);
    } else if (json_) {
      views::write_json(result, stdout);
    } else if (summary_) {
      views::write_summary(result, stdout);
    } else {
      views::write_text(result, stdout, all_rows_);
    }
  }

  analysis::Recurrence tally_runs(const analysis::Options& options) const {
    analysis::RecurrenceTally tally;
    analysis::ScalingTally scaling;
    Progress progress(fmt::format("reading {} runs", folders_.size()));
    std::map<uint64_t, std::string> seen;
    for (size_t i = 0; i < folders_.size(); ++i) {
      progress.show(static_cast<double>(i) / folders_.size());
      try {
        const format::Run run = load_run(folders_[i]);
        const auto [first, is_new] = seen.try_emplace(identity_of_run(run), folders_[i]);
        if (!is_new) throw std::runtime_error("it is the same run as " + first->second);
        const analysis::Result result = analysis::analyse(run, options);
        if (result.ranks.empty()) throw std::runtime_error("it holds no rank's records");
        tally.add(result);
        scaling.add(result);
      } catch (const std::exception& error) {
        tally.skip({folders_[i], error.what()});
      }
    }
    analysis::Recurrence recurrence = tally.conclude();
    recurrence.scaling = scaling.conclude(weak_);
    return recurrence;
  }

  void report_many(const analysis::Options& options) const {
    const analysis::Recurrence recurrence = tally_runs(options);
    if (recurrence.runs.empty()) {
      const analysis::SkippedRun& first = recurrence.skipped.front();
      throw std::runtime_error(
          fmt::format("no run can be read; {}: {}", first.folder, first.reason));
    }
    if (weak_ && recurrence.scaling.empty()) throw std::runtime_error(views::kNoScaling);
    if (!page_.empty()) {
      views::OutputFile file(page_, {folders_.begin(), folders_.end()});
      views::write_recurrence_page(recurrence, file.get());
      return file.finish();
    }
    if (!json_) return views::write_recurrence_text(recurrence, stdout, all_rows_);
    views::write_recurrence_json(recurrence, stdout);
    for (const analysis::SkippedRun& run : recurrence.skipped) {
      fmt::print(stderr, "lagline: skipped {}: {}\n", run.folder, run.reason);
    }
  }

  std::vector<std::string> folders_;
  std::string page_;
  std::string callers_;
  bool tree_ = false;
  bool idle_threads_ = false;
  bool json_ = false;
  bool summary_ = false;
  bool all_rows_ = false;
  bool culprits_ = false;
  bool weak_ = false;
  bool no_mpi_ = false;
  bool timing_ = false;
};

const RegisterCommand<ReportCommand> report_command(
    "report", "Say where the time went and why the run was slow",
    "Examples:\n"
    "  lagline report my-run\n"
    "  lagline report my-run --html report.html\n"
    "  lagline report my-run --json | jq '.incidents[0]'\n"
    "  lagline report my-run --callers memcpy\n"
    "  lagline report runs/*                  the hosts and GPUs that slow run after run\n"
    "  lagline report on-1 on-2 on-4 on-8     speed-up, and what stops the scaling\n"
    "  mpirun -n 16 lagline report big-run    the ranks share the work");

}  // namespace
}  // namespace lagline::cli
