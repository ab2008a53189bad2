// Reading /proc with bare system calls.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/system_files.h"

namespace lagline::recorder {

/// Calls `visit` with each entry of a folder that is a number above 0, while it returns true.
template <class Visit>
void for_each_number_in(const char* folder, Visit visit) {
  const int file = format::open_file(folder, O_RDONLY | O_DIRECTORY);
  alignas(dirent64) char buffer[4096];
  bool more = true;
  for (long size = 0; more && (size = syscall(SYS_getdents64, file, buffer, sizeof buffer)) > 0;) {
    for (long at = 0; more && at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer + at);
      if (const int32_t number = format::number_at(entry->d_name)) more = visit(number);
      at += entry->d_reclen;
    }
  }
  format::close_file(file);
}

inline format::ProcStat read_task(int32_t pid, int32_t tid, std::span<char> buffer) {
  return format::ProcStat(
      format::read_start(format::Text<48>("/proc/%d/task/%d/stat", pid, tid).c_str(), buffer));
}

}  // namespace lagline::recorder
