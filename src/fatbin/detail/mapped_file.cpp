#include "fatbin/detail/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "fatbin/error.h"

namespace lagline::fatbin::detail {

MappedFile::MappedFile(const std::string& path) {
  const auto failure = [&](const char* action, int error) {
    return Error(path, std::nullopt, std::string(action) + ": " + std::strerror(error));
  };
  // Looked at before it is opened: opening a pipe would block, and a device may act on it.
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) throw failure("cannot open", errno);
  if (!S_ISREG(status.st_mode)) {
    throw Error(path, std::nullopt,
                S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  identity_ = {status.st_dev, status.st_ino};
  if (status.st_size == 0) return;

  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw failure("cannot open", errno);
  void* address = fstat(descriptor, &status) == 0
                      ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0)
                      : MAP_FAILED;
  const int error = errno;
  close(descriptor);
  if (address == MAP_FAILED) throw failure("cannot map", error);
  bytes_ = {static_cast<const char*>(address), static_cast<size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::release_pages() const {
  if (!bytes_.empty()) madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

}  // namespace lagline::fatbin::detail
