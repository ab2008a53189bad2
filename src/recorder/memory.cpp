#include "recorder/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "format/system_files.h"
#include "recorder/hands_off.h"
#include "recorder/keep_errno.h"
#include "recorder/own_code.h"

namespace lagline::recorder {
namespace {

constexpr int kLockOnFault = 4;

struct OwnRange {
  enum InChild : uint8_t { kCopied, kWiped, kAbsent };

  std::atomic<uintptr_t> begin;
  size_t bytes;
  InChild in_child;
};

constinit OwnRange own_ranges[640] = {};
constinit std::atomic<uint32_t> own_range_count = 0;
constinit std::atomic<bool> kernel_wipes = true;
constinit std::atomic<bool> future_is_locked = false;

std::span<OwnRange> ranges_in_use() {
  return {own_ranges, std::min<size_t>(own_range_count, std::size(own_ranges))};
}

void* map_range(int file, size_t bytes, OwnRange::InChild in_child) {
  if (is_hands_off()) return nullptr;
  const int flags = file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  // Where new memory is locked, only a single page can be had that is then made to grow.
  const bool is_locked = future_is_locked;
  const size_t first_bytes = is_locked ? getpagesize() : bytes;
  void* memory = mmap(nullptr, first_bytes, PROT_READ | PROT_WRITE, flags, file, 0);
  if (memory != MAP_FAILED && is_locked) {
    munlock(memory, first_bytes);
    void* const first = memory;
    memory = mremap(first, first_bytes, bytes, MREMAP_MAYMOVE);
    if (memory == MAP_FAILED) munmap(first, first_bytes);
  }
  if (memory == MAP_FAILED) return nullptr;
  // A huge page would turn one touched byte into 2 MB.
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  if (const uint32_t index = own_range_count++; index < std::size(own_ranges)) {
    own_ranges[index].bytes = bytes;
    own_ranges[index].in_child = in_child;
    own_ranges[index].begin = reinterpret_cast<uintptr_t>(memory);
  }
  return memory;
}

uint64_t twentieth_of(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX
                                                                             : limit.rlim_cur / 20;
}

/// Visits the parts of the address space that are not ours. Returns false if they cannot be listed.
bool for_each_programs_range(auto visit) {
  const uintptr_t page = getpagesize();
  const auto visit_between_ours = [&](uintptr_t begin, uintptr_t end) {
    while (begin < end) {
      uintptr_t stop = end;
      uintptr_t resume = end;
      const auto avoid = [&](uintptr_t first, size_t bytes) {
        const uintptr_t last = (first + bytes + page - 1) & -page;
        if (first == 0 || last <= begin || first >= stop) return;
        stop = std::max(first, begin);
        resume = last;
      };
      avoid(reinterpret_cast<uintptr_t>(__ehdr_start), _end - __ehdr_start);
      for (const OwnRange& range : ranges_in_use()) avoid(range.begin, range.bytes);
      if (begin < stop) visit(begin, stop - begin);
      begin = resume;
    }
  };
  const int file = format::open_file("/proc/thread-self/maps", O_RDONLY);
  char buffer[512];
  // A line begins with its two addresses.
  char start[40];
  size_t kept = 0;
  for (long got = 0; (got = syscall(SYS_read, file, buffer, sizeof buffer)) > 0;) {
    for (const char letter : std::string_view(buffer, got)) {
      if (letter != '\n' && kept < sizeof start) start[kept++] = letter;
      if (letter != '\n') continue;
      const std::string_view line(start, std::exchange(kept, 0));
      visit_between_ours(format::hexadecimal_at(line),
                         format::hexadecimal_at(format::after(line, "-")));
    }
  }
  format::close_file(file);
  return file >= 0;
}

}  // namespace

void* reserve(size_t bytes) {
  const KeepErrno keep;
  return map_range(-1, bytes, OwnRange::kCopied);
}

void release(void* memory, size_t bytes) {
  const KeepErrno keep;
  if (memory == nullptr || is_hands_off()) return;
  for (OwnRange& range : ranges_in_use()) {
    if (range.begin == reinterpret_cast<uintptr_t>(memory)) range.begin = 0;
  }
  munmap(memory, bytes);
}

void* reserve_wiped_on_fork(size_t bytes) {
  constexpr int kWipeOnFork = 18;
  const KeepErrno keep;
  void* memory = map_range(-1, bytes, OwnRange::kWiped);
  if (memory != nullptr && madvise(memory, bytes, kWipeOnFork) != 0) kernel_wipes = false;
  return memory;
}

void* map_own_file(int file, size_t bytes) {
  void* memory = map_range(file, bytes, OwnRange::kAbsent);
  if (memory == nullptr) return nullptr;
  madvise(memory, bytes, MADV_DONTDUMP);
  // A child that ran no fork handler must not follow a pointer into nothing.
  if (kernel_wipes) madvise(memory, bytes, MADV_DONTFORK);
  return memory;
}

void wipe_memory_after_fork() {
  if (future_is_locked) future_is_locked = false;
  for (OwnRange& range : ranges_in_use()) {
    void* const memory = reinterpret_cast<void*>(range.begin.load());
    if (memory == nullptr || range.in_child == OwnRange::kCopied) continue;
    if (!kernel_wipes) {
      range.in_child == OwnRange::kWiped ? madvise(memory, range.bytes, MADV_DONTNEED)
                                         : munmap(memory, range.bytes);
    }
    if (range.in_child == OwnRange::kAbsent) range.begin = 0;
  }
}

uint64_t affordable_address_space() { return twentieth_of(RLIMIT_AS); }
uint64_t affordable_private_memory() { return twentieth_of(RLIMIT_DATA); }

int lock_programs_memory(int flags) {
  const auto lock_all = [](int how) { return static_cast<int>(pass_syscall(SYS_mlockall, how)); };
  const int errno_before = errno;
  uint64_t programs_bytes = 0;
  const bool is_plain = is_hands_off() || own_range_count == 0 || (flags & MCL_CURRENT) == 0 ||
                        !for_each_programs_range([&](uintptr_t, size_t n) { programs_bytes += n; });
  // This fills nothing, and finds out whether the flags are valid and the limit binds.
  int result = lock_all(is_plain ? flags : flags | kLockOnFault);
  rlimit limit{};
  if (!is_plain && (result == 0 || (errno == ENOMEM && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
                                    programs_bytes <= limit.rlim_cur))) {
    syscall(SYS_munlockall);
    for_each_programs_range([&](uintptr_t begin, size_t bytes) {
      (flags & kLockOnFault) != 0 ? syscall(SYS_mlock2, begin, bytes, 1)
                                  : syscall(SYS_mlock, begin, bytes);
    });
    result = (flags & MCL_FUTURE) != 0 ? lock_all(flags & ~MCL_CURRENT) : 0;
  }
  if (result == 0) {
    future_is_locked = (flags & MCL_FUTURE) != 0;
    errno = errno_before;
  }
  return result;
}

void note_memory_unlocked() { future_is_locked = false; }

}  // namespace lagline::recorder
