// Reading /proc.
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/resource.h>

#include <fstream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "format/system_files.h"

namespace lagline::observer {

/// Calls `visit` with each entry of a folder that is a number above 0, while it returns true.
void for_each_number_in(const char* folder, auto visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const auto number = static_cast<int32_t>(format::number_at(entry->d_name));
    if (number > 0 && !visit(number)) return;
  }
}

using ProcPath = format::Text<64>;

inline ProcPath process_file(int32_t pid, const char* name) {
  return ProcPath("/proc/%d/%s", pid, name);
}

inline ProcPath task_file(int32_t pid, int32_t tid, const char* name) {
  return ProcPath("/proc/%d/task/%d/%s", pid, tid, name);
}

inline format::ProcStat read_task(int32_t pid, int32_t tid, std::span<char> buffer) {
  return format::ProcStat(format::read_start(task_file(pid, tid, "stat").c_str(), buffer));
}

/// 0 if the thread has ended.
inline int64_t wakings_of(int32_t pid, int32_t tid) {
  char buffer[8192];
  const std::string_view status = format::read_start(task_file(pid, tid, "status").c_str(), buffer);
  return format::number_at(format::after(status, "\nvoluntary_ctxt_switches:\t"));
}

inline std::vector<std::string> entries_of(const char* path, char separator) {
  std::ifstream file(path);
  std::vector<std::string> entries;
  for (std::string entry; std::getline(file, entry, separator);) entries.push_back(entry);
  return entries;
}

/// Of an `io` file.
inline int64_t sum_in(std::string_view io, std::initializer_list<std::string_view> keys) {
  int64_t bytes = 0;
  for (const std::string_view key : keys) bytes += format::number_at(format::after(io, key));
  return bytes;
}

/// Through files and pipes, with the children that it has waited for.
inline int64_t bytes_moved_by(int32_t pid) {
  char buffer[512];
  return sum_in(format::read_start(process_file(pid, "io").c_str(), buffer),
                {"rchar: ", "wchar: ", "read_bytes: "});
}

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { format::close_file(number_); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// Only while descriptors are plenty: the processes' files must never lack one.
inline bool may_keep_open(const Descriptor& descriptor) {
  static const rlim_t most_kept = [] {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur / 2;
  }();
  return std::cmp_less_equal(descriptor.get(), most_kept);
}

/// A small file that is read again and again.
class KeptFile {
 public:
  KeptFile() = default;
  explicit KeptFile(const ProcPath& path) : path_(path) {}

  std::string_view read(std::span<char> buffer) {
    if (!file_) file_ = Descriptor(format::open_file(path_.c_str(), O_RDONLY));
    const std::string_view text = format::read_start(file_.get(), buffer);
    if (!may_keep_open(file_)) file_ = {};
    return text;
  }

 private:
  ProcPath path_;
  Descriptor file_;
};

}  // namespace lagline::observer
