#include "format/manifest.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "format/hash.h"
#include "format/layout.h"
#include "format/records.h"
#include "format/system_files.h"

namespace lagline::format {
namespace {

int write_new_file(const char* path, std::string_view text) {
  const int file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);
  if (file < 0) return errno;
  const int error = write_all(file, text.data(), text.size());
  close_file(file);
  if (error != 0) unlink(path);
  return error;
}

}  // namespace

uint64_t random_token() {
  constexpr int kNonBlocking = 1;
  uint64_t token = 0;
  if (syscall(SYS_getrandom, &token, sizeof token, kNonBlocking) != sizeof token) {
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    token = mix(mix(mix(now.tv_sec, now.tv_nsec), getpid()), reinterpret_cast<uintptr_t>(&now));
  }
  return token | 1;
}

uint32_t manifest_checksum(std::string_view job, std::string_view program, int64_t start_unix_ns) {
  return crc32(Text<1024>("%.*s\n%.*s\n%lld", static_cast<int>(job.size()), job.data(),
                          static_cast<int>(program.size()), program.data(),
                          static_cast<long long>(start_unix_ns))
                   .view());
}

ManifestText manifest_text(const char* job, const char* program, int64_t start_unix_ns,
                           const char* host) {
  const std::string_view name = before(before(before(program, '\n'), '\r'), '\t');
  return ManifestText(
      "lagline-run %d\njob %s\nprogram %.*s\nstart-unix-ns %lld\ncheck %u\nhost %s\n", kVersion,
      job, static_cast<int>(name.size()), program, static_cast<long long>(start_unix_ns),
      manifest_checksum(job, name, start_unix_ns), host);
}

int write_manifest(const char* folder, std::string_view text) {
  const Path path("%s/%s", folder, kManifestFile);
  if (access(path.c_str(), F_OK) == 0) return 0;

  const Path draft("%s/%s", folder, draft_name(random_token()).c_str());
  int error = write_new_file(draft.c_str(), text);
  if (error != 0) return error;
  // Linking is atomic and never replaces, even over NFS. Not every file system has links.
  if (link(draft.c_str(), path.c_str()) != 0 && errno != EEXIST) {
    error = write_new_file(path.c_str(), text);
  }
  unlink(draft.c_str());
  return error == EEXIST ? 0 : error;
}

}  // namespace lagline::format
