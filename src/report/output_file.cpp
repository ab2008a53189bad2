#include "report/output_file.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "format/manifest.h"
#include "format/run.h"
#include "report/words.h"

namespace lagline::report {
namespace {

namespace fs = std::filesystem;

std::runtime_error cannot_write(const std::string& path) {
  return std::runtime_error(fmt::format("cannot write {}: {}; choose another place",
                                        printable(path), std::strerror(errno)));
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)), draft_(path_) {
  if (path_ == "-") {
    file_ = stdout;
    return;
  }
  if (format::holds_records(path_)) {
    throw std::runtime_error(
        fmt::format("{} holds a run's records; choose another name", printable(path_)));
  }
  std::error_code ignored;
  const fs::file_status old = fs::symlink_status(path_, ignored);
  if (!exists(old) || (is_regular_file(old) && access(path_.c_str(), W_OK) == 0)) {
    draft_ = fmt::format("{}.part-{:06x}", path_, format::random_token() >> 40);
    file_ = std::fopen(draft_.c_str(), "wbxe");
    if (file_ != nullptr && exists(old)) fs::permissions(draft_, old.permissions(), ignored);
  }
  // Devices, pipes and links are written in place, as is a file in a folder that takes no other.
  if (file_ == nullptr) file_ = std::fopen((draft_ = path_).c_str(), "wbe");
  if (file_ == nullptr) throw cannot_write(path_);
}

OutputFile::~OutputFile() {
  if (file_ == stdout || finished_) return;
  if (file_ != nullptr) std::fclose(file_);
  std::error_code ignored;
  if (is_regular_file(fs::symlink_status(draft_, ignored))) std::remove(draft_.c_str());
}

void OutputFile::finish() {
  if (std::fflush(file_) != 0 || std::ferror(file_) != 0) throw cannot_write(path_);
  if (file_ != stdout && std::fclose(std::exchange(file_, nullptr)) != 0) throw cannot_write(path_);
  if (draft_ != path_ && std::rename(draft_.c_str(), path_.c_str()) != 0) throw cannot_write(path_);
  finished_ = true;
}

}  // namespace lagline::report
