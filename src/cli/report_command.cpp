// `lagline report`: where the time went and why the run was slow.
#include "cli/analyse_run.h"
#include "cli/command.h"
#include "report/output_file.h"
#include "report/page/page.h"
#include "report/report.h"

namespace lagline::cli {
namespace {

class ReportCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &folder_, "The folder that `lagline run` wrote", "", true},
        {"--json", &json_, "Print JSON"},
        {"--html", &page_, "Write a page that works offline", "FILE"},
        {"--summary", &summary_, "Print only the summary that `lagline run` printed"},
        {"--all", &all_rows_, "Show every row of each table"},
    };
  }

  int execute() override {
    if (json_ && summary_) throw UsageError("--json and --summary exclude each other; give one");
    if (!page_.empty()) return write_page();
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
  int write_page() const {
    if (json_ || summary_) throw UsageError("--html excludes --json and --summary; give one");
    analysis::Result result = analyse_run(folder_);
    report::OutputFile file(page_);
    report::write_page(std::move(result), file.get());
    file.finish();
    return 0;
  }

  std::string folder_;
  std::string page_;
  bool json_ = false;
  bool summary_ = false;
  bool all_rows_ = false;
};

const RegisterCommand<ReportCommand> report_command(
    "report", "Say where the time went and why the run was slow",
    "Examples:\n"
    "  lagline report my-run\n"
    "  lagline report my-run --html report.html\n"
    "  lagline report my-run --json | jq '.incidents[0]'");

}  // namespace
}  // namespace lagline::cli
