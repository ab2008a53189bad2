#include "cli/shared_stop.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "cli/one_signal.h"
#include "format/system_files.h"

namespace lagline::cli {
namespace {

/// By any of its threads, since the first may have ended.
bool is_stopped(pid_t process) {
  std::error_code gone;
  std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", process), gone);
  for (; !gone && task != std::filesystem::directory_iterator(); task.increment(gone)) {
    char buffer[1024];
    const format::ProcStat stat(format::read_start((task->path() / "stat").c_str(), buffer));
    if (stat.state() == 'T' || stat.state() == 't') return true;
  }
  return false;
}

/// A debugger or a scheduler may continue or kill the command alone. Only its parent is told of
/// that, and is stopped, so a third process has to look. Returns -1 if there can be none.
pid_t start_waker(pid_t command) {
  const pid_t sleeper = getpid();
  char buffer[1024];
  // Without /proc, or with that of another pid namespace, there is nothing to look at.
  if (format::read_process_stat(command, buffer).parent() != sleeper) return -1;
  const pid_t waker = fork();
  if (waker != 0) return waker;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A SIGSTOP for the job's group must not reach it.
  setpgid(0, 0);
  while (getppid() == sleeper) {
    if (!is_stopped(command)) kill(sleeper, SIGCONT);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  _exit(0);
}

bool has_terminal() {
  const int terminal = format::open_file("/dev/tty", O_RDONLY | O_NONBLOCK);
  format::close_file(terminal);
  return terminal >= 0;
}

void stop_by(int signal) {
  sigset_t pending;
  sigpending(&pending);
  // The stop is over already, and raising one would discard the SIGCONT.
  if (sigismember(&pending, SIGCONT) == 1) return;
  const sigset_t stop = set_of(signal);
  const auto callers_action = std::signal(signal, SIG_DFL);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  sigprocmask(SIG_BLOCK, &stop, nullptr);
  std::signal(signal, callers_action);
}

}  // namespace

bool stop_along_with(pid_t command, int signal) {
  const pid_t waker = start_waker(command);
  // With no waker, stop only where a user is there to continue us.
  if (waker < 0 && !has_terminal()) return false;
  stop_by(signal);
  if (waker > 0) {
    kill(waker, SIGKILL);
    waitpid(waker, nullptr, 0);
  }
  const std::optional<siginfo_t> resumption = take_signal(SIGCONT);
  return resumption && resumption->si_pid != waker;
}

}  // namespace lagline::cli
