// All in this header, because the stored format's reader uses it too and links nothing of ours.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace lagline::fatbin::detail {

/// Part of a file.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = UINT64_MAX;
};

/// What to do with a symbolic link that has a file's name.
enum class Links { follow, leave_out };

/// A regular file's bytes, read-only.
class MappedFile {
 public:
  using Identity = std::pair<dev_t, ino_t>;

  /// Maps as much of `extent` as the file has. Throws std::system_error: EISDIR for a folder, and
  /// EINVAL for anything else that is not a regular file.
  explicit MappedFile(const std::string& path, Extent extent = {}, Links links = Links::follow) {
    // Looked at before it is opened: opening a pipe would block, and a device may act on it.
    struct stat status {};
    int error = stat(path.c_str(), &status) != 0 ? errno : refusal_of(status);
    if (error == 0) {
      const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
      const int file = open(path.c_str(), links == Links::follow ? flags : flags | O_NOFOLLOW);
      error = file < 0 ? errno : map(file, extent);
      if (file >= 0) close(file);
    }
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot read " + path);
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() {
    if (!pages_.empty()) munmap(pages_.data(), pages_.size());
  }

  std::span<const uint8_t> bytes() const { return pages_.subspan(lead_); }
  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes().data()), bytes().size()};
  }
  Identity identity() const { return identity_; }

  /// Takes the pages read so far out of resident memory. They come back when touched.
  void release_pages() const {
    if (!pages_.empty()) madvise(pages_.data(), pages_.size(), MADV_DONTNEED);
  }

 private:
  static int refusal_of(const struct stat& status) {
    return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
  }

  /// Returns an error's number, or 0.
  int map(int file, Extent extent) {
    struct stat status {};
    if (const int error = fstat(file, &status) != 0 ? errno : refusal_of(status)) return error;
    identity_ = {status.st_dev, status.st_ino};
    const auto file_size = static_cast<uint64_t>(status.st_size);
    const size_t size = std::min(extent.size, file_size - std::min(extent.offset, file_size));
    if (size == 0) return 0;
    lead_ = extent.offset % sysconf(_SC_PAGESIZE);
    void* memory = mmap(nullptr, lead_ + size, PROT_READ, MAP_PRIVATE, file, extent.offset - lead_);
    if (memory == MAP_FAILED) return errno;
    pages_ = {static_cast<uint8_t*>(memory), lead_ + size};
    return 0;
  }

  std::span<uint8_t> pages_;
  /// The mapping begins this much before the bytes, at a page.
  size_t lead_ = 0;
  Identity identity_;
};

}  // namespace lagline::fatbin::detail
