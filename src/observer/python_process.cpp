#include "observer/python_process.h"

#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "observer/proc_files.h"

namespace lagline::observer {

bool PythonMemory::gather(std::span<const python::Extent> extents, void* out) {
  iovec remote[256];
  auto* next = static_cast<char*>(out);
  while (!extents.empty()) {
    const size_t count = std::min(extents.size(), std::size(remote));
    iovec local{next, 0};
    for (size_t i = 0; i < count; ++i) {
      remote[i] = {reinterpret_cast<void*>(extents[i].begin), extents[i].bytes};
      local.iov_len += extents[i].bytes;
    }
    const ssize_t copied = process_vm_readv(pid_, &local, 1, remote, count, 0);
    if (std::cmp_not_equal(copied, local.iov_len)) return false;
    next += copied;
    extents = extents.subspan(count);
  }
  return true;
}

bool PythonMemory::is_refused() const {
  char byte = 0;
  const iovec local{&byte, 1};
  const iovec nowhere{nullptr, 1};
  return process_vm_readv(pid_, &local, 1, &nowhere, 1, 0) < 0 &&
         (errno == EPERM || errno == ENOSYS);
}

std::vector<python::Image> list_python_images(int32_t pid) {
  std::error_code error;
  const std::string program =
      std::filesystem::read_symlink(process_file(pid, "exe").c_str(), error);
  std::vector<python::Image> images;
  std::ifstream maps(process_file(pid, "maps").c_str());
  for (std::string line; std::getline(maps, line);) {
    const size_t slash = line.find('/');
    if (slash == std::string::npos) continue;
    const std::string path = line.substr(slash);
    const std::string_view offset = format::after(format::after(line, " "), " ");
    if ((path != program && !python::is_named_as_python(path)) ||
        format::hexadecimal_at(offset) != 0 ||
        std::ranges::count(images, path, &python::Image::path) > 0) {
      continue;
    }
    images.insert(path == program ? images.begin() : images.end(),
                  {format::hexadecimal_at(line), path});
  }
  return images;
}

}  // namespace lagline::observer
