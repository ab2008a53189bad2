// The process's file in the run.
#pragma once

#include "format/drain.h"
#include "recorder/helper_file.h"

namespace lagline::recorder {

/// Usable from zeroed memory.
class Output {
 public:
  /// The first write makes the file, which must not exist. On failure, problem() says why.
  bool prepare(const format::Path& path);
  void close() { file_.close(); }

  format::Drain& drain() { return *drain_; }
  const format::Path& path() const { return path_; }
  uint64_t size_bytes() const { return size_bytes_; }
  format::Text<900> problem() const;

 private:
  bool create();
  bool append(std::span<const uint8_t> blocks);

  format::Drain* drain_;
  HelperFile file_;
  int error_;
  uint64_t size_bytes_;
  format::Path path_;
};

/// Whether `ulimit -f` allows a file of this size. Going beyond it would raise SIGXFSZ.
bool file_may_grow_to(uint64_t size_bytes);

}  // namespace lagline::recorder
