#include "cli/presence.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <thread>

#include "format/live_mapping.h"
#include "format/manifest.h"
#include "format/system_files.h"

namespace lagline::cli {

namespace fs = std::filesystem;

int make_presence(const fs::path& file) {
  const int descriptor = format::open_file(file.c_str(), O_WRONLY | O_CREAT | O_EXCL);
  if (descriptor < 0) return errno;
  char buffer[1024];
  const format::ProcStat self = format::read_process_stat(getpid(), buffer);
  // A file that stays empty is judged by its age.
  if (self.valid()) {
    const std::string text =
        fmt::format("{}\n{} {}\n", format::boot_identity().view(), getpid(), self.start_jiffies());
    format::write_all(descriptor, text.data(), text.size());
  }
  format::close_file(descriptor);
  return 0;
}

bool renew_presence(const fs::path& file) {
  return utimensat(AT_FDCWD, file.c_str(), nullptr, 0) == 0 || errno != ENOENT;
}

std::optional<bool> maker_runs(const fs::path& file) {
  char content[256];
  const std::string_view text = format::read_start(file.c_str(), content);
  if (!text.ends_with('\n')) return std::nullopt;
  const std::string_view process = format::after(text, "\n");
  return format::still_runs(format::before(text, '\n'), format::number_at(process),
                            format::number_at(process, 1));
}

std::optional<std::chrono::nanoseconds> written_at(const fs::path& file) {
  // NFS answers `stat` from its cache, but asks the server at `open`.
  format::close_file(format::open_file(file.c_str(), O_RDONLY | O_NONBLOCK));
  struct stat status {};
  if (lstat(file.c_str(), &status) != 0) return std::nullopt;
  return std::chrono::seconds(status.st_mtim.tv_sec) +
         std::chrono::nanoseconds(status.st_mtim.tv_nsec);
}

RunPresence::RunPresence(const fs::path& folder, bool is_first_on_host)
    : file_(folder / fmt::format("{}{:016x}", kPresencePrefix,
                                 is_first_on_host ? format::random_token() : 0)),
      is_own_(make_presence(file_) == 0) {}

void RunPresence::keep_fresh() const {
  if (!is_own_) return;
  // Never joined, so that a disk that hangs holds up neither signals nor the exit.
  std::thread([file = file_] {
    do {
      std::this_thread::sleep_for(kLongestSilence / 6);
    } while (renew_presence(file));
  }).detach();
}

void RunPresence::leave() const {
  if (is_own_) unlink(file_.c_str());
}

}  // namespace lagline::cli
