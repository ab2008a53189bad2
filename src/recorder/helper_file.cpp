#include "recorder/helper_file.h"

#include <sched.h>

#include <algorithm>

#include "recorder/proc_files.h"

namespace lagline::recorder {
namespace {

bool owns_descriptors = false;

/// For kernels before Linux 5.9. Closing a copy releases none of the program's locks.
bool copy_and_close_descriptors() {
  if (syscall(SYS_unshare, CLONE_FILES) != 0) return false;
  int32_t highest = STDERR_FILENO;
  for_each_number_in("/proc/thread-self/fd", [&](int32_t descriptor) {
    highest = std::max(highest, descriptor);
    return true;
  });
  for (int descriptor = 0; descriptor <= highest; ++descriptor) format::close_file(descriptor);
  return true;
}

}  // namespace

bool has_own_descriptors() { return owns_descriptors; }

void leave_programs_descriptors() {
  constexpr long kCloseRange = 436;
  constexpr unsigned kUnshareFirst = 2;
  // A copy that stayed open would keep the program's pipes from ending.
  owns_descriptors = syscall(kCloseRange, 0U, ~0U, kUnshareFirst) == 0 ||
                     (access("/proc/thread-self/fd", R_OK) == 0 && copy_and_close_descriptors());
  // A message that libc prints from this thread must not land in a file of ours.
  for (int standard = 0; owns_descriptors && standard <= STDERR_FILENO; ++standard) {
    format::open_file("/dev/null", O_RDWR);
  }
}

int HelperFile::open(const char* path, int flags) {
  if (handle_ == 0) handle_ = format::open_file(path, flags) + 1;
  return handle_ - 1;
}

void HelperFile::done() {
  // The limit on descriptors is the program's, and the run's file must never lack one.
  constexpr int kMostKept = 128;
  if (!owns_descriptors || handle_ > kMostKept) close();
}

void HelperFile::close() {
  format::close_file(handle_ - 1);
  handle_ = 0;
}

}  // namespace lagline::recorder
