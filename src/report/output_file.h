// A file that a command writes for the user.
#pragma once

#include <cstdio>
#include <string>

namespace lagline::report {

/// "-" is standard output. A regular file is written beside its place, and takes that only once it
/// is finished. A run's records are never replaced. Errors are thrown as std::runtime_error.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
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

}  // namespace lagline::report
