// Starts the observer from within any process, which may have threads, handlers and a great deal of
// memory. So this works as posix_spawn does, on borrowed memory and with bare system calls, but by
// way of a go-between that ends at once and is of a kind that raises no SIGCHLD.
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <ctime>

#include "format/board.h"

/// The C library's clone. ThreadSanitizer replaces the usual name, and takes it for a fork.
extern "C" int libc_clone(int (*run)(void*), void* stack, int flags, void* argument,
                          ...) __asm__("__clone");

namespace lagline::format {
namespace {

constexpr size_t kStartStackBytes = 64 << 10;
constexpr size_t kMostVariables = 8192;

struct Start {
  Board* board;
  int file;
  const char* words[3];
  const char* environment[kMostVariables];
  alignas(64) char stacks[2][kStartStackBytes];
};

/// The observer keeps what decides how its libraries and clocks behave, but is not itself recorded.
void copy_environment(Start& start) {
  size_t count = 0;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if ((!text.starts_with("LAGLINE_") || text.starts_with("LAGLINE_NVML=")) &&
        count + 1 < kMostVariables) {
      start.environment[count++] = *entry;
    }
  }
}

[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] int become_observer(void* argument) {
  const Start& start = *static_cast<Start*>(argument);
  syscall(SYS_setsid);
  if (start.file != kBoardDescriptor) syscall(SYS_dup3, start.file, kBoardDescriptor, 0);
  syscall(SYS_fcntl, kBoardDescriptor, F_SETFD, 0);
  // Not even the loader may write to the job's streams. The observer closes the rest itself.
  for (int stream = 0; stream < kBoardDescriptor; ++stream) syscall(SYS_close, stream);
  syscall(SYS_execve, start.words[0], start.words, start.environment);
  start.board->start_error = errno;
  return static_cast<int>(syscall(SYS_exit_group, 127));
}

[[gnu::no_sanitize_address, gnu::no_sanitize_thread]] int go_between(void* argument) {
  Start& start = *static_cast<Start*>(argument);
  if (libc_clone(become_observer, std::end(start.stacks[1]), CLONE_VM | CLONE_VFORK | SIGCHLD,
                 &start) < 0) {
    start.board->start_error = errno;
  }
  return static_cast<int>(syscall(SYS_exit_group, 0));
}

void run_go_between(Start& start) {
  // The observer begins with all signals blocked, and keeps them so.
  const uint64_t all = ~uint64_t{0};
  uint64_t before = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  int child = libc_clone(go_between, std::end(start.stacks[0]), CLONE_VM | CLONE_VFORK, &start);
  // Emulators know only the usual kind of child.
  if (child < 0 && errno == EINVAL) {
    child =
        libc_clone(go_between, std::end(start.stacks[0]), CLONE_VM | CLONE_VFORK | SIGCHLD, &start);
  }
  if (child < 0) start.board->start_error = errno;
  if (child > 0) syscall(SYS_wait4, child, nullptr, __WALL, nullptr);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
}

}  // namespace

bool start_observer(Board& board, const char* program) {
  const int file = open_shared(board.path_of(board.token).c_str());
  // That is this process's own trouble, as after a chroot, and others may yet succeed.
  if (file < 0) return false;
  // The lock passes to the observer, so two that are started at once cannot both run.
  if (!take_hold(file, Hold::observer)) {
    close_file(file);
    return true;
  }
  void* memory =
      mmap(nullptr, sizeof(Start), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  board.start_error = memory == MAP_FAILED ? errno : 0;
  if (memory != MAP_FAILED) {
    Start& start = *static_cast<Start*>(memory);
    start.board = &board;
    start.file = file;
    start.words[0] = program;
    start.words[1] = board.destination.folder;
    copy_environment(start);
    const int64_t last_heartbeat_ns = board.heartbeat_ns.get();
    board.heartbeat_ns.set(kernel_clock_ns(CLOCK_MONOTONIC));
    run_go_between(start);
    if (board.start_error != 0) board.heartbeat_ns.set(last_heartbeat_ns);
    munmap(memory, sizeof(Start));
  }
  if (board.start_error != 0) drop_hold(file, Hold::observer);
  close_file(file);
  return board.start_error == 0;
}

}  // namespace lagline::format
