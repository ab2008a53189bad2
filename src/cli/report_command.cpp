// `lagline report`: where the time went and why the run was slow.
#include "cli/analyse_run.h"
#include "cli/command.h"
#include "report/report.h"

namespace lagline::cli {
namespace {

class ReportCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &folder_, "The folder that `lagline run` wrote", "", true},
        {"--json", &json_, "Print JSON"},
        {"--summary", &summary_, "Print only the summary that `lagline run` printed"},
        {"--all", &all_rows_, "Show every row of each table"},
    };
  }

  int execute() override {
    if (json_ && summary_) throw UsageError("--json and --summary exclude each other; give one");
    const analysis::Result result = analyse_run(folder_, {.read_traces = !summary_});
    if (json_) {
      report::write_json(result, stdout);
    } else if (summary_) {
      report::write_summary(result, stdout);
    } else {
      report::write_text(result, stdout, all_rows_);
    }
    return 0;
  }

 private:
  std::string folder_;
  bool json_ = false;
  bool summary_ = false;
  bool all_rows_ = false;
};

const RegisterCommand<ReportCommand> report_command(
    "report", "Say where the time went and why the run was slow",
    "Examples:\n"
    "  lagline report my-run\n"
    "  lagline report my-run --json | jq '.incidents[0]'");

}  // namespace
}  // namespace lagline::cli
