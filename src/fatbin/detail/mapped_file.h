#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <utility>

namespace lagline::fatbin::detail {

/// A regular file, mapped read-only.
class MappedFile {
 public:
  using Identity = std::pair<dev_t, ino_t>;

  /// Throws Error.
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }
  Identity identity() const { return identity_; }

  /// Takes the pages read so far out of resident memory. They come back when touched.
  void release_pages() const;

 private:
  std::string_view bytes_;
  Identity identity_;
};

}  // namespace lagline::fatbin::detail
