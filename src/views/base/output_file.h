// A file that a command writes for the user.
#pragma once

#include <cstdio>
#include <string>

#include "format/readers.h"

namespace lagline::views {

/// "-" is standard output. A regular file is written beside its place, and takes that only once it
/// is finished. It is no more readable than `runs`. A run's records are never replaced. Errors are
/// thrown as std::runtime_error.
class OutputFile {
 public:
  OutputFile(std::string path, const std::vector<std::filesystem::path>& runs);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  std::FILE* get() const { return file_; }
  /// Where the bytes go until then.
  const std::string& draft() const { return draft_; }
  void finish();

 private:
  std::string path_;
  std::string draft_;
  std::FILE* file_ = nullptr;
  bool finished_ = false;
};

/// If standard output is a file that was opened just for us, as by `> FILE`, makes it no more
/// readable than the runs. A log that others write to is left as it is.
void narrow_standard_output(const std::vector<std::filesystem::path>& runs);

}  // namespace lagline::views
