// Writes images to files. No name from inside a file becomes part of a path.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <set>
#include <system_error>

#include "cli/fatbin_listing.h"
#include "fatbin/names.h"

namespace lagline::cli {
namespace {

std::runtime_error extraction_failure(const std::string& path, const std::error_code& error) {
  return std::runtime_error(fmt::format("cannot write {}: {}; give --extract another folder",
                                        fatbin::printable(path), error.message()));
}

/// The file's own name, cut to leave room for what follows and made unique among `taken`.
std::string extraction_stem(const std::string& path, std::set<std::string>& taken) {
  const std::string name = std::filesystem::path(path).filename().string().substr(0, 200);
  std::string stem = name;
  for (int copy = 2; !taken.insert(stem).second; ++copy) stem = fmt::format("{}-{}", name, copy);
  return stem;
}

/// Replaces what is at `path` instead of writing through it: it may be a link out of the folder.
void write_new_file(const std::string& path, std::string_view bytes) {
  unlink(path.c_str());
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) throw extraction_failure(path, {errno, std::generic_category()});
  int error = 0;
  while (!bytes.empty() && error == 0) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  if (close(descriptor) != 0 && error == 0) error = errno;
  if (error == 0) return;
  unlink(path.c_str());
  throw extraction_failure(path, {error, std::generic_category()});
}

}  // namespace

void extract_images(FatbinListing& listing, const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw extraction_failure(folder, error);

  std::set<std::string> stems;
  for (ListedFile& file : listing.files) {
    const std::string stem = extraction_stem(file.binary.path(), stems);
    for (ListedImage& listed : file.images) {
      const fatbin::Image& image = *listed.image;
      if (!fatbin::is_readable(image) || listed.problem) continue;
      const std::string path =
          std::filesystem::path(folder) /
          fmt::format("{}.{}.{}.{}", stem, listed.number, to_string(image.arch),
                      image.kind == fatbin::Kind::kPtx ? "ptx" : "cubin");
      try {
        write_new_file(path, file.binary.unpack(image).bytes);
        listed.extracted_to = path;
      } catch (const fatbin::Error& problem) {
        listed.problem = problem;
        listing.problems.push_back(problem);
      }
    }
  }
}

}  // namespace lagline::cli
