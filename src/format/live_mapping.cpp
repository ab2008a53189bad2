#include "format/live_mapping.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <utility>

namespace lagline::format {
namespace {

uint64_t magic_of(int file) {
  uint64_t magic = 0;
  return pread(file, &magic, sizeof magic, 0) == sizeof magic ? magic : 0;
}

bool has_sound_sizes(const Live& live, size_t bytes) {
  return live.size_bytes == bytes && live.mark_rings <= kMaxThreads &&
         live.trace_rings <= kMaxThreads && live.wishes.counters.size() <= kMaxCpuCounters &&
         Live::bytes(live.mark_rings, !live.wishes.counters.empty(), live.trace_rings) == bytes;
}

}  // namespace

std::unique_ptr<LiveMapping> LiveMapping::open(const std::filesystem::path& path) {
  const int file = open_shared(path.c_str());
  struct stat status {};
  void* memory = MAP_FAILED;
  if (file >= 0 && magic_of(file) == kLiveMagic && fstat(file, &status) == 0 &&
      std::cmp_greater_equal(status.st_size, sizeof(Live))) {
    memory = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  if (memory == MAP_FAILED) {
    close_file(file);
    return nullptr;
  }
  std::unique_ptr<LiveMapping> mapping(new LiveMapping(path, file, memory, status.st_size));
  return has_sound_sizes(mapping->live(), status.st_size) ? std::move(mapping) : nullptr;
}

std::unique_ptr<LiveMapping> LiveMapping::stand_in(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  return std::unique_ptr<LiveMapping>(new LiveMapping({}, -1, memory, bytes));
}

LiveMapping::~LiveMapping() {
  munmap(live_, bytes_);
  close_file(file_);
}

bool LiveMapping::is_in_use() const {
  if (live_->is_held) return is_held(file_, Hold::user);
  const LiveProcess& process = live_->process;
  return still_runs(text_in(process.boot_id), process.pid, process.start_jiffies) != false;
}

void LiveMapping::remove() const {
  if (!is_stand_in()) unlink(path_.c_str());
}

bool LiveMapping::become(LiveMapping& real) {
  if (real.bytes_ > bytes_ || mmap(live_, real.bytes_, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_FIXED, real.file_, 0) == MAP_FAILED) {
    return false;
  }
  path_ = real.path_;
  file_ = std::exchange(real.file_, -1);
  return true;
}

std::vector<SharedFile> list_shared_files(const char* folder) {
  std::vector<SharedFile> files;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder), closedir);
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    if (const uint64_t token = token_of_name(entry->d_name)) {
      files.push_back({std::filesystem::path(folder) / entry->d_name, token});
    }
  }
  return files;
}

void remove_if_never_set_up(const std::filesystem::path& path) {
  // Its maker holds it from just after it has made it.
  constexpr time_t kUntilHeldS = 2;
  const int file = open_shared(path.c_str());
  struct stat status {};
  if (file >= 0 && fstat(file, &status) == 0 && !is_held(file, Hold::user) &&
      !is_held(file, Hold::set_up) && magic_of(file) == 0 &&
      (status.st_size > 0 || time(nullptr) - status.st_mtime > kUntilHeldS)) {
    unlink(path.c_str());
  }
  close_file(file);
}

std::optional<bool> still_runs(std::string_view boot_id, int32_t pid, uint64_t start_jiffies) {
  static const Text<80> here = boot_identity();
  if (boot_id != here.view()) return std::nullopt;
  char buffer[1024];
  const ProcStat stat = read_process_stat(pid, buffer);
  // A process whose main thread has ended looks dead too, but has other threads.
  const bool dead = (stat.state() == 'Z' && stat.threads() <= 1) || stat.state() == 'X';
  return stat.valid() && stat.start_jiffies() == start_jiffies && !dead;
}

}  // namespace lagline::format
