#include "cli/supervisor.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <utility>

#include "cli/group_sentinel.h"
#include "cli/one_signal.h"
#include "cli/shared_stop.h"

namespace lagline::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::vector<char*> as_pointers(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// Whoever kills us outright means the child too.
pid_t fork_dependent() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) raise(SIGKILL);
  }
  return child;
}

/// For want of /proc, which would tell the few that are open.
void close_all_but_standard_error() {
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
#ifdef SYS_close_range
  if (syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0) == 0) return;
#endif
  // Containers set limits of a billion, which would take minutes.
  const long limit = std::min(sysconf(_SC_OPEN_MAX), 1L << 20);
  for (int descriptor = STDERR_FILENO + 1; descriptor < limit; ++descriptor) close(descriptor);
}

/// A pipe that the command closes must end for its other side, so we keep no copy. Standard error
/// stays, for the summary.
void let_go_of_descriptors() {
  std::vector<int> descriptors;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error)) {
    descriptors.push_back(std::atoi(entry.path().filename().c_str()));
  }
  for (const int descriptor : descriptors) {
    if (descriptor != STDERR_FILENO) close(descriptor);
  }
  if (error) close_all_but_standard_error();
  // The standard numbers must not go to the run's files.
  for (int filler = 0; filler >= 0 && filler <= STDERR_FILENO;) filler = open("/dev/null", O_RDWR);
}

void pass_on(const siginfo_t& signal, pid_t child, const GroupSentinel& sentinel) {
  const bool child_has_it = sentinel.also_received(signal.si_signo) && getpgid(child) == getpgrp();
  if (!child_has_it && signal.si_code == SI_QUEUE) {
    sigqueue(child, signal.si_signo, signal.si_value);
  } else if (!child_has_it) {
    kill(child, signal.si_signo);
  }
}

void follow_stop(pid_t child, int signal, const GroupSentinel& sentinel) {
  const bool continued = stop_along_with(child, signal);
  // Asked in any case, or it would keep this SIGCONT and mistake the next for the group's.
  const bool child_has_it = sentinel.also_received(SIGCONT) && getpgid(child) == getpgrp();
  if (continued && !child_has_it) kill(child, SIGCONT);
}

}  // namespace

Supervisor::Supervisor() {
  sigfillset(&held_);
  sigprocmask(SIG_BLOCK, &held_, &callers_mask_);
  // With SIGCHLD ignored, the exit status would be lost.
  struct sigaction wait_for_children {};
  wait_for_children.sa_handler = SIG_DFL;
  sigaction(SIGCHLD, &wait_for_children, &callers_child_action_);
}

void Supervisor::replace_with(const std::vector<std::string>& command,
                              const Environment& environment) const {
  std::vector<std::string> settings;
  settings.reserve(environment.size());
  for (const auto& [name, value] : environment) settings.push_back((name + "=").append(value));
  // A write of ours that hit `ulimit -f`, or a pipe with no reader, has left one of these pending.
  for (const int own : {SIGXFSZ, SIGPIPE}) take_signal(own);
  sigaction(SIGCHLD, &callers_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &callers_mask_, nullptr);

  execvpe(command[0].c_str(), as_pointers(command).data(), as_pointers(settings).data());
  const int error = errno;
  std::fprintf(stderr, "lagline: cannot run %s: %s\n", command[0].c_str(), std::strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

Ended Supervisor::run(const std::vector<std::string>& command, const Environment& environment,
                      const std::function<void(pid_t)>& started) {
  Ended ended{.pid = fork_dependent()};
  // If there is no room for a second process, the job matters more than its summary.
  if (ended.pid <= 0) replace_with(command, environment);
  let_go_of_descriptors();
  const GroupSentinel sentinel;
  try {
    started(ended.pid);
  } catch (const std::exception&) {
    // As when there is no room for a thread. Our end would be the command's too.
  }
  while (true) {
    if (waitpid(ended.pid, &ended.status, WNOHANG | WUNTRACED) != 0) {
      if (!WIFSTOPPED(ended.status)) break;
      follow_stop(ended.pid, WSTOPSIG(ended.status), sentinel);
      continue;
    }
    siginfo_t signal{};
    if (sigwaitinfo(&held_, &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    ended.was_told_to_end = ended.was_told_to_end || signal.si_signo == SIGTERM;
    if (signal.si_code != SI_USER || signal.si_pid != getpid())
      pass_on(signal, ended.pid, sentinel);
  }
  // One that ended the command must not cut the summary short as well.
  if (WIFSIGNALED(ended.status) && WTERMSIG(ended.status) == SIGTERM && take_signal(SIGTERM))
    ended.was_told_to_end = true;
  return ended;
}

bool Supervisor::run_isolated(const std::function<void()>& work, std::chrono::seconds limit,
                              std::function<void()> is_late) {
  const pid_t child = fork_dependent();
  if (child < 0) return false;
  if (child == 0) {
    try {
      work();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "lagline: %s\n", error.what());
    }
    std::fflush(stderr);
    _exit(0);
  }

  // A launcher that ends a job sends SIGKILL about a second after SIGTERM.
  constexpr std::chrono::milliseconds kGrace(800);
  const Clock::time_point start = Clock::now();
  Clock::time_point deadline = start + limit;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    const timespec tick{0, 50'000'000};
    const int signal = sigtimedwait(&held_, nullptr, &tick);
    if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT) {
      deadline = std::min(deadline, Clock::now() + kGrace);
    }
    if (is_late && Clock::now() > start + kGrace - std::chrono::milliseconds(200))
      std::exchange(is_late, {})();
    if (Clock::now() > deadline) kill(child, SIGKILL);
  }
  return status == 0;
}

void Supervisor::end_like(const Ended& ended) {
  if (!WIFSIGNALED(ended.status)) _exit(WEXITSTATUS(ended.status));
  // A core dump of ours would replace the command's.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_DUMPABLE, 0);
  const int fatal = WTERMSIG(ended.status);
  const sigset_t only = set_of(fatal);
  signal(fatal, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  raise(fatal);
  _exit(128 + fatal);
}

}  // namespace lagline::cli
