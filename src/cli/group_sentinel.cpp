#include "cli/group_sentinel.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "cli/one_signal.h"
#include "format/system_files.h"

namespace lagline::cli {
namespace {

/// `pkill lagline` means `lagline run` alone, and must not look like a signal to the group.
void take_another_name() {
  char buffer[8192];
  const size_t length = format::read_start("/proc/self/cmdline", buffer).size();
  std::memset(program_invocation_name, 0, length);
  prctl(PR_SET_NAME, "signal-sentinel");
}

[[noreturn]] void answer_questions(int socket) {
  take_another_name();
  close(STDERR_FILENO);
  for (int signal = 0; read(socket, &signal, sizeof signal) == sizeof signal;) {
    const timespec patience{0, 20'000'000};
    const int answer = take_signal(signal, patience) ? signal : -signal;
    send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

GroupSentinel::GroupSentinel() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  pid_ = fork();
  if (pid_ == 0) {
    close(ends[0]);
    answer_questions(ends[1]);
  }
  close(ends[1]);
  socket_ = ends[0];
}

GroupSentinel::~GroupSentinel() {
  if (socket_ >= 0) close(socket_);
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool GroupSentinel::also_received(int signal) const {
  // It may have been stopped along with the group while we alone were continued.
  constexpr int kPatienceMs = 2000;
  if (send(socket_, &signal, sizeof signal, MSG_NOSIGNAL | MSG_DONTWAIT) != sizeof signal) {
    return false;
  }
  int answer = 0;
  pollfd reply{socket_, POLLIN, 0};
  while (answer != signal && answer != -signal) {
    if (poll(&reply, 1, kPatienceMs) != 1 || read(socket_, &answer, sizeof answer) <= 0)
      return false;
  }
  return answer == signal;
}

}  // namespace lagline::cli
