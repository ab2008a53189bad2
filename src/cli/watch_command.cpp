// `lagline watch`: a running job, as it goes.
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "analysis/analyse.h"
#include "cli/command.h"
#include "cli/load_run.h"
#include "report/report.h"
#include "report/watch_view.h"

namespace lagline::cli {
namespace {

using WatchClock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

/// Changes no mode of the terminal, so there is nothing to restore after a signal.
void redraw(analysis::Result result, bool first) {
  report::Terminal terminal;
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1) terminal.rows = size.ws_row;
  const char* no_colour = std::getenv("NO_COLOR");
  terminal.colour = no_colour == nullptr || *no_colour == '\0';
  // Scrolling first keeps what was on the screen.
  std::string text = std::string(first ? terminal.rows : 0, '\n') + "\033[H";
  for (const std::string& line : report::watch_screen(std::move(result), terminal)) {
    text += "\033[2K" + line + '\n';
  }
  std::fputs((text + "\033[J").c_str(), stdout);
}

/// Without the command's exit, a short pause may only be that between two launches.
bool has_ended(const format::Run& run, const analysis::Result& result) {
  // Ranks on other hosts show their life only by writing, and a shared file system may lag.
  const double pause_s = report::unended_ranks(result) > 0 ? 90 : 3;
  if (result.running) return false;
  const double now_s = Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
  return run.exit ||
         (!result.ranks.empty() && now_s > result.start_unix_s + result.wall_s + pause_s);
}

class WatchCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &folder_, "The folder that `lagline run` is writing", "", true},
        {"--interval", &interval_s_, "The time between looks (default: 0.5)", "SECONDS"},
    };
  }

  int execute() override {
    const Seconds interval(interval_s_.value_or(0.5));
    if (!(interval.count() >= 0.05 && interval.count() <= 86400)) {
      throw UsageError("--interval is out of range; give seconds from 0.05 to 86400");
    }
    await_run();
    const bool screen = can_redraw();
    report::WatchLog log(stdout);
    for (bool first = true;; first = false) {
      const WatchClock::time_point start = WatchClock::now();
      const format::Run run = open_with_names();
      analysis::Result result = analysis::analyse(run, {.read_traces = false});
      if (has_ended(run, result)) {
        if (screen && !first) std::fputs("\033[H\033[J", stdout);
        report::write_summary(result, stdout);
        return 0;
      }
      screen ? redraw(std::move(result), first) : log.add(std::move(result));
      if (std::fflush(stdout) != 0) return 1;
      // It may share a host with the job, so it rests at least as long as it works.
      const Seconds worked = WatchClock::now() - start;
      std::this_thread::sleep_for(std::max(interval - worked, worked));
    }
  }

 private:
  /// The job may have been started in the same moment.
  void await_run() const {
    const WatchClock::time_point end = WatchClock::now() + std::chrono::seconds(2);
    while (true) {
      try {
        format::open_run(folder_);
        return;
      } catch (const std::runtime_error&) {
        if (WatchClock::now() > end) return;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }

  /// Names are slow to resolve, so they are kept from look to look.
  format::Run open_with_names() {
    format::Run run = format::open_run(folder_);
    run.symbols.merge(format::SymbolTable(names_));
    run.symbols.merge(resolve_missing_names(run, run.process_files));
    names_ = run.symbols;
    return run;
  }

  std::string folder_;
  std::optional<double> interval_s_;
  format::SymbolTable names_;
};

const RegisterCommand<WatchCommand> watch_command(
    "watch", "Follow a running job: its heat map, incidents and hangs",
    "Ends when the job does. Prints plain lines unless on a terminal.\n\n"
    "Example:\n"
    "  lagline watch my-run");

}  // namespace
}  // namespace lagline::cli
