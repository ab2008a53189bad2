#include "cli/roll_call.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <thread>
#include <utility>

#include "format/hash.h"

namespace lagline::cli {
namespace {

/// The innermost launcher's word counts.
int ranks_on_this_host() {
  for (const char* name : {"LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS",
                           "PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE", "JSM_NAMESPACE_LOCAL_SIZE"}) {
    if (const char* value = std::getenv(name))
      return std::clamp<int64_t>(format::number_at(value), 1, 1 << 16);
  }
  const char* tasks = std::getenv("SLURM_GTIDS");
  return tasks == nullptr ? 1 : 1 + std::ranges::count(std::string_view(tasks), ',');
}

/// With a null before each of its words.
std::string words_of_process(pid_t pid, const char* file) {
  std::ifstream in(fmt::format("/proc/{}/{}", pid, file));
  std::string words;
  for (std::string word; std::getline(in, word, '\0');) words += '\0' + word;
  return words;
}

struct Descent {
  pid_t launcher = 0;
  /// Something between the launcher and this process may have chosen which ranks run it. Wrappers
  /// such as `time` and `apptainer exec` do not: they were given this very command.
  bool through_script = false;
};

/// The launcher is the nearest ancestor that does not have this rank's variable.
Descent trace_descent(int rank) {
  std::string variable;
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "FLUX_TASK_RANK",
                           "SLURM_PROCID", "PALS_RANKID"}) {
    if (variable.empty() && std::getenv(name) != nullptr)
      variable = fmt::format("{}{}={}", '\0', name, rank);
  }
  std::string arguments = words_of_process(getpid(), "cmdline");
  arguments.erase(0, arguments.find('\0', 1));
  Descent descent{getppid()};
  char stat[1024];
  while (!variable.empty() &&
         words_of_process(descent.launcher, "environ").find(variable) != std::string::npos) {
    descent.through_script |= !words_of_process(descent.launcher, "cmdline").ends_with(arguments);
    descent.launcher = format::read_process_stat(descent.launcher, stat).parent();
  }
  return descent;
}

/// A small file to which each rank appends a mark as it comes, and another if it gives up. Appends
/// have one order for all, so all reach the same verdict.
class Roll {
 public:
  explicit Roll(uint64_t key) {
    const char* temporary = std::getenv("TMPDIR");
    for (const char* folder : {"/dev/shm", temporary != nullptr ? temporary : "/tmp"}) {
      path_ = fmt::format("{}/lagline-roll-{}-{:016x}", folder, geteuid(), key);
      file_ = format::open_file(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW, 0600);
      struct stat status {};
      if (fstat(file_, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid())
        return;
      format::close_file(std::exchange(file_, -1));
    }
  }
  Roll(const Roll&) = delete;
  Roll& operator=(const Roll&) = delete;
  ~Roll() { format::close_file(file_); }

  /// How many had come when all were there or one gave up. Absent if the file cannot be written.
  std::optional<size_t> meet(size_t expected, std::chrono::milliseconds patience) {
    if (!append(kHere)) return std::nullopt;
    auto deadline = std::chrono::steady_clock::now() + patience;
    for (size_t seen = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
      std::string marks(expected, '\0');
      marks.resize(std::max<ssize_t>(pread(file_, marks.data(), marks.size(), 0), 0));
      const size_t present = std::min(marks.find(kGone), marks.size());
      if (present == expected || present < marks.size()) {
        // Only one removes the file, or it might hit that of the script's next command.
        if (last_mark_at_ == std::min(present, expected - 1)) unlink(path_.c_str());
        return present;
      }
      const auto now = std::chrono::steady_clock::now();
      if (std::exchange(seen, present) < present) deadline = now + patience;
      if (now > deadline && !append(kGone)) return present;
    }
  }

 private:
  static constexpr char kHere = '+';
  static constexpr char kGone = '-';

  bool append(char mark) {
    if (write(file_, &mark, 1) != 1) return false;
    last_mark_at_ = lseek(file_, 0, SEEK_CUR) - 1;
    return true;
  }

  std::string path_;
  int file_ = -1;
  size_t last_mark_at_ = 0;
};

}  // namespace

bool was_started_by_script(int rank) { return trace_descent(rank).through_script; }

RollCall call_the_roll(const format::Launcher& launcher, uint64_t command,
                       std::chrono::milliseconds patience) {
  const Descent descent = trace_descent(launcher.rank);
  std::error_code unseen;
  RollCall call{.ranks_on_host = ranks_on_this_host(),
                .launcher_program = std::filesystem::read_symlink(
                    fmt::format("/proc/{}/exe", descent.launcher), unseen)};
  std::optional<size_t> present;
  if (call.ranks_on_host > 1) {
    present =
        Roll(format::hash_text(launcher.step.view(), command)).meet(call.ranks_on_host, patience);
  }
  if (present && std::cmp_less(*present, call.ranks_on_host)) {
    call.doubt = fmt::format("only {} of the {} ranks on this host ran this command", *present,
                             call.ranks_on_host);
  } else if (!present && descent.through_script) {
    call.doubt = "a script started this command, perhaps not on every host";
  }
  return call;
}

}  // namespace lagline::cli
