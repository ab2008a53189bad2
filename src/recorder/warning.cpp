#include "recorder/warning.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <ctime>

#include "format/system_files.h"
#include "recorder/keep_errno.h"

namespace lagline::recorder {
namespace {

enum WarningState { kNone, kBeingSet, kPending, kPrinted };
constinit std::atomic<WarningState> warning_state = kNone;
char warning_line[1024];
struct stat first_standard_error;

/// Whether a write would neither block, nor raise a signal, nor land in a file of the program's.
bool standard_error_is_safe() {
  struct stat now {};
  if (fstat(STDERR_FILENO, &now) != 0 || now.st_dev != first_standard_error.st_dev ||
      now.st_ino != first_standard_error.st_ino) {
    return false;
  }
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  if (S_ISREG(now.st_mode) && now.st_size + sizeof warning_line > limit.rlim_cur) return false;
  pollfd file{STDERR_FILENO, POLLOUT, 0};
  timespec no_wait{};
  return syscall(SYS_ppoll, &file, 1, &no_wait, nullptr, 0) == 1 && file.revents == POLLOUT;
}

}  // namespace

void remember_standard_error() { fstat(STDERR_FILENO, &first_standard_error); }

void set_warning(std::string_view text) {
  WarningState expected = kNone;
  if (!warning_state.compare_exchange_strong(expected, kBeingSet)) return;
  // Without printf, which needs much stack.
  char* end = warning_line;
  for (const std::string_view part :
       {std::string_view("lagline: "),
        std::string_view(text.data(), std::min<size_t>(text.size(), 900)),
        std::string_view("; the program goes on unrecorded\n")}) {
    end = std::ranges::copy(part, end).out;
  }
  warning_state = kPending;
}

void print_pending_warning() {
  const KeepErrno keep;
  WarningState expected = kPending;
  if (warning_state.compare_exchange_strong(expected, kPrinted) && standard_error_is_safe()) {
    format::write_all(STDERR_FILENO, warning_line, std::string_view(warning_line).size());
  }
}

}  // namespace lagline::recorder
