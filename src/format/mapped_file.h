#pragma once

#include <filesystem>
#include <span>

namespace lagline::format {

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
  /// Maps as much of `extent` as the file has. Throws std::system_error.
  explicit MappedFile(const std::filesystem::path& path, Extent extent = {},
                      Links links = Links::follow);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const uint8_t> bytes() const { return bytes_; }
  std::string_view text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

 private:
  /// The mapping begins this much before the bytes, at a page.
  size_t lead_ = 0;
  std::span<const uint8_t> bytes_;
};

}  // namespace lagline::format
