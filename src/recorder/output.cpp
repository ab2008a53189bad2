#include "recorder/output.h"

#include <sys/resource.h>

#include <cerrno>
#include <cstring>
#include <new>

#include "format/manifest.h"
#include "recorder/helper.h"
#include "recorder/settings.h"

namespace lagline::recorder {

bool file_may_grow_to(uint64_t size_bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size_bytes <= limit.rlim_cur;
}

bool Output::prepare(const format::Path& path) {
  path_ = path;
  void* memory = reserve(sizeof(format::Drain));
  void* workspace = reserve(format::BlockPacker::workspace_bytes());
  if (memory == nullptr || workspace == nullptr) {
    error_ = ENOMEM;
    return false;
  }
  const auto sink = [](void* output, std::span<const uint8_t> blocks) {
    return static_cast<Output*>(output)->append(blocks);
  };
  drain_ = new (memory) format::Drain(workspace, sink, this);
  return true;
}

bool Output::create() {
  constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL;
  int file = format::open_file(path_.c_str(), kFlags);
  // On a host's own disk, the run's folder is not there yet.
  if (file < 0 && errno == ENOENT && format::make_announced_run(settings().run)) {
    file = format::open_file(path_.c_str(), kFlags);
  }
  error_ = file < 0 ? errno : 0;
  format::close_file(file);
  return file >= 0;
}

bool Output::append(std::span<const uint8_t> blocks) {
  if (size_bytes_ == 0 && !create()) return false;
  size_bytes_ += blocks.size();
  if (!file_may_grow_to(size_bytes_)) {
    error_ = EFBIG;
    return false;
  }
  const int file = file_.open(path_.c_str(), O_WRONLY | O_APPEND | O_NOFOLLOW);
  error_ = file < 0 ? errno : format::write_all(file, blocks.data(), blocks.size());
  // The first blocks are written by one of the program's threads.
  on_helper_thread() ? file_.done() : file_.close();
  return error_ == 0;
}

format::Text<900> Output::problem() const {
  char buffer[128];
  return format::Text<900>(
      "cannot write %s: %s", path_.c_str(),
      error_ != 0 ? strerror_r(error_, buffer, sizeof buffer) : "a block could not be compressed");
}

}  // namespace lagline::recorder
