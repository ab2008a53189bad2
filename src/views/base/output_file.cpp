#include "views/base/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "format/manifest.h"
#include "format/run.h"
#include "format/system_files.h"
#include "views/base/words.h"

namespace lagline::views {
namespace {

namespace fs = std::filesystem;

std::runtime_error cannot_write(const std::string& path) {
  return std::runtime_error(fmt::format("cannot write {}: {}; choose another place",
                                        printable(path), std::strerror(errno)));
}

/// Devices, pipes and links are written in place, as is a file in a folder that takes no other.
int open_in_place(const std::string& path, const std::vector<fs::path>& runs) {
  // A link may lead to a file that is yet to be made.
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  fs::path target = path;
  for (int i = 0; i < kMostLinks && !fs::exists(target, ignored) && fs::is_symlink(target, ignored);
       ++i) {
    target = target.parent_path() / fs::read_symlink(target);
  }
  const format::Readers readers(runs, target);
  if (!fs::exists(target, ignored)) return readers.create_file(target);
  const int file = format::open_file(path.c_str(), O_WRONLY);
  struct stat status {};
  if (file < 0 || fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return file;
  if (readers.narrow(file) != 0) {
    format::close_file(file);
    throw std::runtime_error(fmt::format(
        "{} is more readable than the run, and its mode cannot be changed; choose another name",
        printable(path)));
  }
  if (ftruncate(file, 0) == 0) return file;
  format::close_file(file);
  return -1;
}

}  // namespace

OutputFile::OutputFile(std::string path, const std::vector<fs::path>& runs)
    : path_(std::move(path)), draft_(path_) {
  if (path_ == "-") {
    narrow_standard_output(runs);
    file_ = stdout;
    return;
  }
  if (format::holds_records(path_)) {
    throw std::runtime_error(
        fmt::format("{} holds a run's records; choose another name", printable(path_)));
  }
  std::error_code ignored;
  const fs::file_status old = fs::symlink_status(path_, ignored);
  int file = -1;
  if (!exists(old) || (is_regular_file(old) && access(path_.c_str(), W_OK) == 0)) {
    const format::Readers readers(runs, path_);
    draft_ = fmt::format("{}.part-{:06x}", path_, format::random_token() >> 40);
    file = readers.create_file(draft_);
    if (file >= 0 && exists(old)) readers.set_mode(file, static_cast<mode_t>(old.permissions()));
  }
  if (file < 0) file = open_in_place(draft_ = path_, runs);
  if (file >= 0) file_ = fdopen(file, "wb");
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

void narrow_standard_output(const std::vector<fs::path>& runs) {
  struct stat status {};
  if (fstat(STDOUT_FILENO, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > 0 ||
      (fcntl(STDOUT_FILENO, F_GETFL) & O_APPEND) != 0) {
    return;
  }
  std::error_code no_proc;
  format::Readers(runs, fs::read_symlink("/proc/self/fd/1", no_proc)).narrow(STDOUT_FILENO);
}

}  // namespace lagline::views
