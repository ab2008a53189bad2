#include "observer/sleep_state.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <pthread.h>
#include <algorithm>
#include <string>
#include <vector>

#include "observer/proc_files.h"

namespace lagline::observer {
namespace {

using format::Doing;

ProcPath link_of(int32_t pid, uint64_t descriptor) {
  return ProcPath("/proc/%d/fd/%d", pid, static_cast<int>(descriptor));
}

std::string start_of_target(const ProcPath& link) {
  char buffer[32];
  return {buffer, buffer + std::max<ssize_t>(readlink(link.c_str(), buffer, sizeof buffer), 0)};
}

Doing kind_of_descriptor(int32_t pid, uint64_t descriptor) {
  const ProcPath link = link_of(pid, descriptor);
  const std::string target = start_of_target(link);
  if (target.starts_with("anon_inode:")) {
    return target.ends_with("[timerfd]") ? Doing::timer : Doing::events;
  }
  // The thread may sleep because a file server hangs, so none is asked.
  struct statx status {};
  if (statx(AT_FDCWD, link.c_str(), AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0) {
    return Doing::other_sleep;
  }
  if (S_ISFIFO(status.stx_mode)) return Doing::pipe;
  if (S_ISSOCK(status.stx_mode)) return Doing::socket;
  return S_ISCHR(status.stx_mode) ? Doing::other_sleep : Doing::file;
}

/// glibc's locks use the plain operation, and its conditions, semaphores and joins the other.
Doing kind_of_futex(uint64_t operation) {
  const int command = static_cast<int>(operation) & FUTEX_CMD_MASK;
  return command == FUTEX_WAIT || command == FUTEX_LOCK_PI ? Doing::lock : Doing::condition;
}

}  // namespace

std::optional<SleepState> parse_sleep_state(std::string_view line) {
  std::vector<uint64_t> numbers;
  for (std::string_view rest = format::after(line, " 0x"); !rest.empty();
       rest = format::after(rest, " 0x")) {
    numbers.push_back(format::hexadecimal_at(rest));
  }
  if (numbers.size() < 2) return std::nullopt;
  SleepState state{.sp = numbers[numbers.size() - 2], .pc = numbers.back()};
  if (numbers.size() >= 6) {
    state.call = format::number_at(line);
    std::copy_n(numbers.begin(), 4, state.arguments);
  }
  return state;
}

std::optional<SleepState> read_sleep_state(int32_t pid, int32_t tid) {
  char buffer[256];
  return parse_sleep_state(format::read_start(task_file(pid, tid, "syscall").c_str(), buffer));
}

int32_t holder_of_mutex(int32_t pid, const SleepState& state) {
  pthread_mutex_t mutex;
  const iovec own{&mutex, sizeof mutex};
  const iovec remote{reinterpret_cast<void*>(state.arguments[0]), sizeof mutex};
  if (!waits_for_mutex(state) || process_vm_readv(pid, &own, 1, &remote, 1, 0) != sizeof mutex)
    return 0;
  // Other locks have anything there.
  const int32_t tid = mutex.__data.__owner;
  return tid > 0 && access(task_file(pid, tid, "stat").c_str(), F_OK) == 0 ? tid : 0;
}

bool waits_at_terminal(int32_t pid, const SleepState& state) {
  // Line editors wait for their one descriptor before they read it.
  bool polls_one = state.call == SYS_pselect6 && state.arguments[0] == 1;
  polls_one = polls_one || (state.call == SYS_ppoll && state.arguments[1] == 1);
#if defined(__x86_64__)
  polls_one = polls_one || (state.call == SYS_select && state.arguments[0] == 1) ||
              (state.call == SYS_poll && state.arguments[1] == 1 &&
               static_cast<int32_t>(state.arguments[2]) < 0);
#endif
  if (state.call != SYS_read && !polls_one) return false;
  const std::string target = start_of_target(link_of(pid, polls_one ? 0 : state.arguments[0]));
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

bool reads_input(const SleepState& state) {
  return state.call == SYS_read && state.arguments[0] == STDIN_FILENO;
}

std::string input_of(int32_t pid) { return start_of_target(link_of(pid, STDIN_FILENO)); }

bool waits_for_mutex(const SleepState& state) {
  // The values of a lock that is held and has waiters.
  const auto value = static_cast<uint32_t>(state.arguments[2]);
  return state.call == SYS_futex && (value == 2 || value == 3);
}

Doing kind_of_sleep(int32_t pid, const SleepState& state) {
  const auto is_one_of = [&](std::initializer_list<int64_t> calls) {
    return std::ranges::count(calls, state.call) > 0;
  };
  const uint64_t first = state.arguments[0], second = state.arguments[1];
  // With no descriptors, these are a way to sleep.
  const auto polling = [](uint64_t count) {
    return static_cast<uint32_t>(count) == 0 ? Doing::timer : Doing::events;
  };
#if defined(__x86_64__)
  if (state.call == SYS_select) return polling(first);
  if (state.call == SYS_poll) return polling(second);
  if (state.call == SYS_epoll_wait) return Doing::events;
  if (state.call == SYS_vfork) return Doing::child;
  if (is_one_of({SYS_open, SYS_stat, SYS_lstat, SYS_rename, SYS_unlink, SYS_mkdir, SYS_access})) {
    return Doing::file;
  }
#endif
  if (state.call == SYS_futex) return kind_of_futex(second);
  if (state.call == SYS_pselect6) return polling(first);
  if (state.call == SYS_ppoll) return polling(second);
  if (state.call == SYS_epoll_pwait) return Doing::events;
  if (is_one_of({SYS_nanosleep, SYS_clock_nanosleep})) return Doing::timer;
  if (is_one_of({SYS_wait4, SYS_waitid, SYS_clone})) return Doing::child;
  if (is_one_of({SYS_flock, SYS_fcntl, SYS_semop, SYS_semtimedop})) return Doing::lock;
  if (is_one_of({SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_sendfile, SYS_splice})) {
    return kind_of_descriptor(pid, first);
  }
  if (is_one_of({SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_sendmmsg,
                 SYS_accept, SYS_accept4, SYS_connect})) {
    return Doing::socket;
  }
  if (is_one_of(
          {SYS_pread64,   SYS_pwrite64,  SYS_preadv,    SYS_pwritev,      SYS_openat,
           SYS_close,     SYS_fsync,     SYS_fdatasync, SYS_sync,         SYS_syncfs,
           SYS_msync,     SYS_ftruncate, SYS_fallocate, SYS_newfstatat,   SYS_fstat,
           SYS_statx,     SYS_unlinkat,  SYS_renameat2, SYS_getdents64,   SYS_mkdirat,
           SYS_faccessat, SYS_lseek,     SYS_io_submit, SYS_io_getevents, SYS_copy_file_range})) {
    return Doing::file;
  }
  return Doing::other_sleep;
}

}  // namespace lagline::observer
