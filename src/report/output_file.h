// A file that a command writes for the user.
#pragma once

#include <cstdio>
#include <string>

namespace lagline::report {

/// "-" is standard output. A file that was not finished is removed. Errors are thrown as
/// std::runtime_error.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  std::FILE* get() const { return file_; }
  void finish();

 private:
  std::string path_;
  std::FILE* file_;
  bool finished_ = false;
};

}  // namespace lagline::report
