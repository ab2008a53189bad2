#include "recorder/helper_file.h"

#include <sys/syscall.h>
#include <unistd.h>

namespace lagline::recorder {
namespace {

bool has_own_descriptors = false;

}  // namespace

void leave_programs_descriptors() {
  constexpr long kCloseRange = 436;
  constexpr unsigned kUnshareFirst = 2;
  has_own_descriptors = syscall(kCloseRange, 0U, ~0U, kUnshareFirst) == 0;
  // A message that libc prints from this thread must not land in a file of ours.
  for (int standard = 0; has_own_descriptors && standard <= STDERR_FILENO; ++standard) {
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
  if (!has_own_descriptors || handle_ > kMostKept) close();
}

void HelperFile::close() {
  format::close_file(handle_ - 1);
  handle_ = 0;
}

}  // namespace lagline::recorder
