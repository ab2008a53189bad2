#include "report/output_file.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "report/words.h"

namespace lagline::report {
namespace {

std::runtime_error cannot_write(const std::string& path) {
  return std::runtime_error(fmt::format("cannot write {}: {}; choose another place",
                                        printable(path), std::strerror(errno)));
}

}  // namespace

OutputFile::OutputFile(std::string path)
    : path_(std::move(path)), file_(path_ == "-" ? stdout : std::fopen(path_.c_str(), "wbe")) {
  if (file_ == nullptr) throw cannot_write(path_);
}

OutputFile::~OutputFile() {
  if (file_ == stdout || finished_) return;
  if (file_ != nullptr) std::fclose(file_);
  std::error_code ignored;
  if (is_regular_file(std::filesystem::symlink_status(path_, ignored))) std::remove(path_.c_str());
}

void OutputFile::finish() {
  if (std::fflush(file_) != 0 || std::ferror(file_) != 0) throw cannot_write(path_);
  if (file_ != stdout && std::fclose(std::exchange(file_, nullptr)) != 0) throw cannot_write(path_);
  finished_ = true;
}

}  // namespace lagline::report
