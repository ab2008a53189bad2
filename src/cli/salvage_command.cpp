// `lagline salvage`: adds to a run what only this host has.
#include <fmt/format.h>

#include "cli/command.h"
#include "cli/load_run.h"
#include "cli/run_transfer.h"
#include "format/system_files.h"

namespace lagline::cli {
namespace {

class SalvageCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {{"RUN", &folder_, "The folder that `lagline run` wrote", "", true}};
  }

  int execute() override {
    format::salvage_run(folder_);
    const format::Run run = format::open_run(folder_);
    if (run.pack) {
      throw std::runtime_error(folder_ + " is a pack; unpack it into a folder with `tar xf`");
    }
    const format::Text<72> host = format::host_name();
    const std::vector<size_t> files = files_of(run, host.view());
    Survey survey(run);
    const size_t running = survey.read(files).size();
    check_salvaged(run);
    add_names(survey.resolve(), run.folder, format::Readers({run.folder}, run.folder));
    fmt::print("{}: {} of its {} processes have ended\n", host.view(), files.size() - running,
               files.size());
    return 0;
  }

 private:
  std::string folder_;
};

const RegisterCommand<SalvageCommand> kSalvageCommand(
    "salvage", "Add what only this host has: killed ranks' ends, and names",
    "Run it once on each host of the job:\n"
    "  srun --ntasks-per-node=1 lagline salvage my-run");

}  // namespace
}  // namespace lagline::cli
