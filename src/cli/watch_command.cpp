// `lagline watch`: a running job, as it goes.
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "cli/analyse_run.h"
#include "cli/command.h"
#include "cli/watch_run.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

using WatchClock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double kDefaultIntervalS = 0.5;
/// Ranks write once a second, and a slice of a tenth of a second may still be open then.
constexpr double kWritingLagS = 1.1;

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

/// Changes no mode of the terminal, so there is nothing to restore after a signal.
void redraw(views::WatchState state, bool first) {
  views::Terminal terminal;
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1) terminal.rows = size.ws_row;
  const char* no_colour = std::getenv("NO_COLOR");
  terminal.colour = no_colour == nullptr || *no_colour == '\0';
  // Scrolling first keeps what was on the screen.
  std::string text = std::string(first ? terminal.rows : 0, '\n') + "\033[H";
  for (const std::string& line : views::watch_screen(std::move(state), terminal)) {
    text += "\033[2K" + line + '\n';
  }
  std::fputs((text + "\033[J").c_str(), stdout);
}

class WatchCommand : public Command {
 public:
  std::vector<Argument> arguments() override {
    return {
        {"RUN", &folder_, "The folder that `lagline run` is writing", "", true},
        {"--interval", &interval_s_, "The time between looks (default: 0.5)", "SECONDS"},
        {"--window", &window_s_, "How far back each look reads (default: a minute or more)",
         "SECONDS"},
    };
  }

  int execute() override {
    const double interval_s = interval_s_.value_or(kDefaultIntervalS);
    if (!(interval_s >= 0.05 && interval_s <= 86400)) {
      throw UsageError("--interval is out of range; give seconds from 0.05 to 86400");
    }
    if (window_s_ && !(*window_s_ >= 2)) {
      throw UsageError("--window is too short; give 2 seconds or more");
    }
    await_run();
    views::narrow_standard_output({folder_});
    // Only a folder can grow.
    if (std::filesystem::is_directory(folder_) && !follow(interval_s)) return 1;
    views::write_summary(analyse_run(folder_, {.read_traces = false}), stdout);
    return 0;
  }

 private:
  /// Returns when the job has ended, or false if the output has been closed.
  bool follow(double interval_s) const {
    const bool screen = can_redraw();
    WatchedRun run(folder_, window_s_);
    views::WatchLog log(stdout);
    for (bool first = true;; first = false) {
      const WatchClock::time_point start = WatchClock::now();
      views::WatchState state = run.look();
      if (run.has_ended(state.result)) {
        if (screen && !first) std::fputs("\033[H\033[J", stdout);
        return true;
      }
      const double look_s = state.look_s = Seconds(WatchClock::now() - start).count();
      // It may share a host with the job, so it rests at least as long as it works.
      const double rest_s = std::max(interval_s - look_s, look_s);
      // A longer interval is the user's own choice, and needs no warning.
      const double needed_rest_s = std::max(kDefaultIntervalS - look_s, look_s);
      state.lag_s = kWritingLagS + 2 * look_s + needed_rest_s;
      screen ? redraw(std::move(state), first) : log.add(std::move(state));
      if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) return false;
      std::this_thread::sleep_for(Seconds(rest_s));
    }
  }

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

  std::string folder_;
  std::optional<double> interval_s_;
  std::optional<double> window_s_;
};

const RegisterCommand<WatchCommand> watch_command(
    "watch", "Follow a running job: its heat map, incidents and hangs",
    "Ends when the job does. Prints plain lines unless on a terminal.\n\n"
    "Example:\n"
    "  lagline watch my-run");

}  // namespace
}  // namespace lagline::cli
