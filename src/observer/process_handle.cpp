#include "observer/process_handle.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "format/file_writer.h"
#include "format/live_mapping.h"

namespace lagline::observer {
namespace {

/// The kernel's struct pidfd_info, which older headers lack.
struct PidfdInfo {
  uint64_t mask;
  uint64_t cgroup;
  uint32_t ids[11];
  int32_t exit_status;
};
constexpr uint64_t kExitInfo = 8;
constexpr long kPidfdOpen = 434;

}  // namespace

ProcessHandle::ProcessHandle(const format::LiveProcess& process)
    : pid_(process.pid),
      start_jiffies_(process.start_jiffies),
      status_(process_file(pid_, "status")) {
  static const format::Text<80> here = format::boot_identity();
  char buffer[1024];
  if (!format::read_process_stat(getpid(), buffer).valid() || process.start_jiffies == 0) {
    obstacle_ = "/proc cannot be read";
  } else if (format::text_in(process.boot_id) != here.view()) {
    obstacle_ = "the process is in another pid namespace";
  } else {
    Descriptor pidfd(static_cast<int>(syscall(kPidfdOpen, pid_, 0)));
    const format::ProcStat stat = format::read_process_stat(pid_, buffer);
    if (stat.start_jiffies() == start_jiffies_) pidfd_ = std::move(pidfd);
    stack_start_ = stat.stack_start();
    is_forked_ = stat.is_forked();
  }
}

bool ProcessHandle::lives_on() const {
  char buffer[1024];
  const format::ProcStat stat = format::read_process_stat(pid_, buffer);
  return obstacle_.empty() && stat.valid() && stat.start_jiffies() == start_jiffies_ &&
         !stat.is_exiting();
}

bool ProcessHandle::is_same_program() const {
  char buffer[1024];
  const format::ProcStat stat = format::read_process_stat(pid_, buffer);
  // Its main thread may have ended before the others, and it may have made itself private.
  const bool is_same_stack = stat.stack_start() == stack_start_ || stat.stack_start() == 0;
  return stat.valid() && stat.start_jiffies() == start_jiffies_ && is_same_stack &&
         stat.is_forked() == is_forked_ && (!stat.is_exiting() || stat.threads() > 1);
}

ProcessHandle::Status ProcessHandle::read_status() {
  char buffer[8192];
  const std::string_view text = obstacle_.empty() ? status_.read(buffer) : "";
  if (text.empty()) return {};
  const auto field = [&](std::string_view name) {
    return format::number_at(format::after(text, name));
  };
  return {field("\nVmRSS:") * 1024, field("\nVmHWM:") * 1024, format::seccomp_level(text)};
}

std::optional<format::Exit> ProcessHandle::await_exit() const {
  constexpr int kPatienceMs = 1000;
  pollfd ended{pidfd_.get(), POLLIN, 0};
  if (!obstacle_.empty() || (pidfd_ && poll(&ended, 1, kPatienceMs) != 1)) return std::nullopt;
  char buffer[1024];
  const format::ProcStat stat = format::read_process_stat(pid_, buffer);
  // A zombie's status reads 0 to those who may not see it.
  if (stat.state() == 'Z' && stat.start_jiffies() == start_jiffies_ && stat.exit_status() != 0) {
    return format::exit_now(stat.exit_status());
  }
  const bool is_zombie = stat.state() == 'Z';
  PidfdInfo info{.mask = kExitInfo};
  if (pidfd_ && ioctl(pidfd_.get(), _IOWR(0xFF, 11, PidfdInfo), &info) == 0 &&
      (info.mask & kExitInfo) != 0) {
    return format::exit_now(info.exit_status);
  }
  const bool may_see = stack_start_ != 0 && access(process_file(pid_, "stat").c_str(), R_OK) == 0;
  return is_zombie && may_see ? std::optional(format::exit_now(0)) : std::nullopt;
}

}  // namespace lagline::observer
