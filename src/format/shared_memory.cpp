#include "format/shared_memory.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <ctime>

namespace lagline::format {
namespace {

constexpr size_t kTokenDigits = 16;

/// Returns the lock as the kernel leaves it, or one of type -1.
struct flock ask_for_lock(int file, int command, short type, Hold hold) {
  struct flock lock {
    .l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(hold), .l_len = 1
  };
  if (syscall(SYS_fcntl, file, command, &lock) != 0) lock.l_type = -1;
  return lock;
}

}  // namespace

SharedPath::SharedPath(const char* folder, uint64_t token) {
  char* end = std::ranges::copy(std::string_view(folder), text).out;
  *end++ = '/';
  end = std::ranges::copy(kSharedPrefix, end).out;
  for (size_t digit = kTokenDigits; digit-- > 0; token >>= 4) {
    end[digit] = "0123456789abcdef"[token & 15];
  }
}

uint64_t token_of_name(std::string_view name) {
  if (!name.starts_with(kSharedPrefix) || name.size() != kSharedPrefix.size() + kTokenDigits) {
    return 0;
  }
  name.remove_prefix(kSharedPrefix.size());
  return name.find_first_not_of("0123456789abcdef") == name.npos ? hexadecimal_at(name) : 0;
}

int64_t share_of_folder(const char* folder, int64_t held_bytes) {
  constexpr int64_t kXfsMagic = 0x58465342;
  // A tmpfs that was given no size reports none.
  constexpr int64_t kShareWithoutLimit = int64_t{1} << 30;
  struct statfs space {};
  if (statfs(folder, &space) != 0) return 0;
  if (space.f_type != TMPFS_MAGIC && space.f_type != EXT4_SUPER_MAGIC &&
      space.f_type != kXfsMagic) {
    return 0;
  }
  if (space.f_blocks == 0) return kShareWithoutLimit;
  const auto bytes_of = [&](uint64_t blocks) {
    return static_cast<int64_t>(std::min<uint64_t>(blocks, uint64_t{1} << 40)) * space.f_bsize;
  };
  return std::min(bytes_of(space.f_blocks), bytes_of(space.f_bavail) + held_bytes) / 10;
}

int open_shared(const char* path, int more_flags) {
  const int file = open_file(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | more_flags, 0600);
  struct stat status {};
  if (file < 0 || (syscall(SYS_fstat, file, &status) == 0 && S_ISREG(status.st_mode) &&
                   status.st_uid == geteuid())) {
    return file;
  }
  close_file(file);
  errno = EACCES;
  return -1;
}

bool take_hold(int file, Hold hold) {
  return ask_for_lock(file, F_OFD_SETLK, hold == Hold::user ? F_RDLCK : F_WRLCK, hold).l_type >= 0;
}

void drop_hold(int file, Hold hold) { ask_for_lock(file, F_OFD_SETLK, F_UNLCK, hold); }

bool is_held(int file, Hold hold) {
  return ask_for_lock(file, F_OFD_GETLK, F_WRLCK, hold).l_type != F_UNLCK;
}

bool allocate_pages(void* start, size_t bytes) {
  constexpr int kPopulateWrite = 23;
  if (syscall(SYS_madvise, start, bytes, kPopulateWrite) == 0) return true;
  if (errno != EINVAL) return false;
  // Before Linux 5.14. The kernel adds zero to a word of each page, and reports a failure.
  for (size_t offset = 0; offset < bytes; offset += getpagesize()) {
    char* word = static_cast<char*>(start) + offset;
    if (syscall(SYS_futex, word, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) < 0) {
      return false;
    }
  }
  return true;
}

void await_change(std::atomic<uint32_t>& word, uint32_t value, int64_t timeout_ns) {
  const timespec timeout{timeout_ns / 1'000'000'000, timeout_ns % 1'000'000'000};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &timeout, nullptr, 0);
}

void ring(std::atomic<uint32_t>& word) {
  ++word;
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

bool file_may_grow_to(uint64_t size_bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size_bytes <= limit.rlim_cur;
}

int64_t kernel_clock_ns(int clock) {
  timespec now{};
  if (syscall(SYS_clock_gettime, clock, &now) != 0) return -1;
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace lagline::format
