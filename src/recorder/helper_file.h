// Files that the helper thread uses again and again.
#pragma once

#include <fcntl.h>

#include "format/system_files.h"

namespace lagline::recorder {

/// Gives the calling thread an empty descriptor table of its own, where the kernel allows that. The
/// program can then neither close our files nor find its descriptor numbers taken.
void leave_programs_descriptors();
bool has_own_descriptors();

/// Stays open if the helper has its own table. Otherwise it is opened for each use, since a
/// descriptor that we kept might by then be one of the program's.
class HelperFile {
 public:
  /// Returns -1 with errno set on failure. Call done() after the use.
  int open(const char* path, int flags = O_RDONLY);
  void done();
  void close();
  bool is_open() const { return handle_ != 0; }

  std::string_view read(const char* path, std::span<char> buffer) {
    const std::string_view text = format::read_start(open(path), buffer);
    done();
    return text;
  }

 private:
  /// One more than the descriptor, so that zeroed memory is a closed file.
  int handle_;
};

}  // namespace lagline::recorder
