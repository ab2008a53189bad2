// lagline-observer: watches one job's processes on one host from outside, and writes their files.
//
// format::start_observer() starts it, in a session of its own, with all signals blocked and the
// job's board as its descriptor 3. Its one argument, the run, is for whoever reads `ps`.
#include <fcntl.h>
#include <malloc.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "observer/host.h"
#include "observer/proc_files.h"

namespace lagline::observer {
namespace {

/// A copy that stayed open would keep the job's pipes from ending, and its folder from unmounting.
void let_go_of_the_job() {
  constexpr long kCloseRange = 436;
  if (syscall(kCloseRange, format::kBoardDescriptor + 1, ~0U, 0) != 0) {
    int32_t highest = 1024;
    for_each_number_in("/proc/self/fd", [&](int32_t descriptor) {
      highest = std::max(highest, descriptor);
      return true;
    });
    for (int file = format::kBoardDescriptor + 1; file <= highest; ++file) close(file);
  }
  for (int filler = 0; filler >= 0 && filler < STDERR_FILENO;) {
    filler = open("/dev/null", O_RDWR);
    if (filler < 0) filler = open("/", O_PATH);
  }
  if (chdir("/") != 0) return;
}

/// It has a few descriptors and a perf ring for each thread of the job.
void raise_limits() {
  for (const int resource : {RLIMIT_NOFILE, RLIMIT_MEMLOCK}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0) continue;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
  }
}

void heed_sigterm(Host& host) {
  static Host* told = &host;
  struct sigaction action {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int) {
    const int before = errno;
    told->expect_end();
    errno = before;
  };
  sigaction(SIGTERM, &action, nullptr);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, SIGTERM);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
}

}  // namespace
}  // namespace lagline::observer

int main() {
  using namespace lagline::observer;
  lagline::format::Board* board = lagline::format::map_board(lagline::format::kBoardDescriptor);
  if (board == nullptr) {
    std::fputs("lagline-observer is started by Lagline itself; use `lagline run`\n", stderr);
    return 2;
  }
  let_go_of_the_job();
  raise_limits();
  // Each arena takes 64 MB of what `ulimit -v` leaves for the processes' mappings.
  mallopt(M_ARENA_MAX, 2);
  // A core of ours would be taken for the program's.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  Host host(*board);
  heed_sigterm(host);
  host.run();
  // A thread may be stuck on a disk that hangs.
  _exit(0);
}
