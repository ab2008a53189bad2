#include "format/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "format/system_files.h"

namespace lagline::format {

MappedFile::MappedFile(const std::filesystem::path& path, Extent extent, Links links) {
  // Without O_NONBLOCK, a FIFO under this name would hang us.
  const int file =
      open_file(path.c_str(), O_RDONLY | O_NONBLOCK | (links == Links::follow ? 0 : O_NOFOLLOW));
  struct stat status {};
  int error = file < 0 || fstat(file, &status) != 0 ? errno : 0;
  if (error == 0 && !S_ISREG(status.st_mode)) error = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
  const auto file_size = static_cast<uint64_t>(status.st_size);
  const size_t size = std::min(extent.size, file_size - std::min(extent.offset, file_size));
  if (error == 0 && size > 0) {
    lead_ = extent.offset % sysconf(_SC_PAGESIZE);
    void* memory = mmap(nullptr, lead_ + size, PROT_READ, MAP_PRIVATE, file, extent.offset - lead_);
    if (memory == MAP_FAILED) {
      error = errno;
    } else {
      bytes_ = {static_cast<const uint8_t*>(memory) + lead_, size};
    }
  }
  close_file(file);
  if (error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot read " + path.string());
  }
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<uint8_t*>(bytes_.data()) - lead_, lead_ + bytes_.size());
}

}  // namespace lagline::format
