#include "probes/posix/descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "format/hash.h"
#include "probes/posix/callers.h"
#include "probes/posix/files.h"
#include "recorder/keep_errno.h"
#include "recorder/recording.h"

namespace lagline::posix {
namespace {

constexpr std::string_view kSharedMemory = "/dev/shm/";

/// 0 if the descriptor is not open. On a parallel file system, fstat would ask the servers.
mode_t type_of(int descriptor, uint64_t& size_bytes) {
  struct statx cached {};
  if (syscall(SYS_statx, descriptor, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &cached) ==
      0) {
    size_bytes = cached.stx_size;
    return cached.stx_mode & S_IFMT;
  }
  struct stat status {};
  if (errno == EBADF || syscall(SYS_fstat, descriptor, &status) != 0) return 0;
  size_bytes = status.st_size;
  return status.st_mode & S_IFMT;
}

/// Without /proc, the name is that of the link.
std::string_view linked_path(int descriptor, std::span<char> buffer) {
  constexpr std::string_view kDeleted = " (deleted)";
  constexpr std::string_view kFolder = "/proc/thread-self/fd/";
  char link[40] = {};
  format::write_number(descriptor, std::ranges::copy(kFolder, link).out);
  const long length = syscall(SYS_readlinkat, AT_FDCWD, link, buffer.data(), buffer.size());
  if (length <= 0) {
    const std::string_view number = link + kFolder.size() - std::size("fd");
    return {buffer.data(), std::ranges::copy(number, buffer.data()).out};
  }
  std::string_view path(buffer.data(), length);
  if (path.ends_with(kDeleted)) path.remove_suffix(kDeleted.size());
  return path;
}

/// Whether `given` leads to `full` by no symbolic link, which may point elsewhere next time.
bool is_plain_way(std::string_view given, std::string_view full) {
  if (given.starts_with("./")) given.remove_prefix(2);
  if (given.starts_with('/')) return given == full;
  return full.size() > given.size() && full.ends_with(given) &&
         full[full.size() - given.size() - 1] == '/';
}

/// Not inlined: its buffer is large.
[[gnu::noinline]] Entry identify_opened(int descriptor, std::string_view given, bool& may_keep) {
  const recorder::KeepErrno keep;
  char buffer[kMostPathBytes];
  uint64_t size_bytes = 0;
  const std::span<char> path = stored_path(descriptor, buffer, size_bytes);
  may_keep = is_plain_way(given, {path.data(), path.size()});
  return path.empty() ? kForeign : file_at(path, size_bytes);
}

}  // namespace

void remember(int descriptor, Entry entry) {
  State* known = state();
  const auto index = static_cast<uint32_t>(descriptor);
  if (known == nullptr || index >= kMaxDescriptors) return;
  uint32_t highest = known->highest_descriptor.load(std::memory_order_relaxed);
  while (highest < index && !known->highest_descriptor.compare_exchange_weak(highest, index)) {
  }
  known->descriptors[index].store(entry, std::memory_order_release);
}

void forget(int descriptor) {
  if (entry_of(descriptor) != kUnknown && !in_vfork_child()) remember(descriptor, kUnknown);
}

void forget_range(uint32_t first, uint32_t last) {
  if (state() == nullptr || in_vfork_child()) return;
  last = std::min(last, state()->highest_descriptor.load());
  for (uint32_t descriptor = first; descriptor <= last; ++descriptor) forget(descriptor);
}

bool is_system_path(std::string_view path) {
  if (path.starts_with("/dev/")) return !path.starts_with(kSharedMemory);
  return path.starts_with("/proc/") || path.starts_with("/sys/") || path == "/proc" ||
         path == "/sys" || path.starts_with("/memfd:");
}

std::span<char> stored_path(int descriptor, std::span<char> buffer, uint64_t& size_bytes) {
  const mode_t type = type_of(descriptor, size_bytes);
  if (type != S_IFREG && type != S_IFDIR && type != S_IFBLK) return {};
  const std::string_view path = linked_path(descriptor, buffer);
  return buffer.first(type != S_IFBLK && is_system_path(path) ? 0 : path.size());
}

Entry discover(int descriptor, Caller caller) {
  if (recorder::start_is_put_off()) return kForeign;
  // The descriptor may still be the program's, as standard error is.
  if (owner_of(caller) != Owner::program) return kForeign;
  const recorder::KeepErrno keep;
  char buffer[kMostPathBytes];
  uint64_t size_bytes = 0;
  errno = 0;
  const std::span<char> path = stored_path(descriptor, buffer, size_bytes);
  if (errno == EBADF) return kForeign;
  // What lies there and was not opened by name comes from shm_open.
  const bool shared_memory = descriptor > STDERR_FILENO &&
                             std::string_view(path.data(), path.size()).starts_with(kSharedMemory);
  // The child of a fork is recorded from here on.
  const bool is_file = !path.empty() && !shared_memory && recorder::started_recording() != nullptr;
  if (is_file && !state()->started) return kForeign;
  const Entry entry = is_file ? file_at(path, size_bytes) : kForeign;
  remember(descriptor, entry);
  return entry;
}

Entry opened_file(int descriptor, int folder, std::string_view path) {
  // /dev/stdout and /proc/self/fd/N lead to other places.
  if (is_system_path(path) && !path.starts_with("/dev/") && path.find("/fd/") == path.npos) {
    return kForeign;
  }
  State& known = *state();
  const bool absolute = path.starts_with('/');
  const uint64_t hash = format::hash_text(path, absolute ? 0 : known.folder_generation.load());
  std::atomic<uint64_t>& slot = known.opened_paths.slots[known.opened_paths.home(hash)];
  const bool has_key = absolute || folder == AT_FDCWD;
  if (const uint64_t kept = slot; has_key && kept != 0 && known.opened_paths.holds(kept, hash)) {
    return kept & known.opened_paths.kValueMask;
  }
  bool may_keep = false;
  const Entry entry = identify_opened(descriptor, path, may_keep);
  if (has_key && may_keep) slot = known.opened_paths.pack(hash, entry);
  return entry;
}

}  // namespace lagline::posix
