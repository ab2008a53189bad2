#include "cli/exit_watcher.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <optional>

#include "format/layout.h"
#include "format/system_files.h"

namespace lagline::cli {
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

std::optional<int> exit_status_of(int handle, int32_t pid) {
  char buffer[1024];
  const format::ProcStat stat = format::read_process_stat(pid, buffer);
  if (stat.state() == 'Z') return stat.exit_status();
  PidfdInfo info{.mask = kExitInfo};
  if (ioctl(handle, _IOWR(0xFF, 11, PidfdInfo), &info) != 0 || (info.mask & kExitInfo) == 0) {
    return std::nullopt;
  }
  return info.exit_status;
}

void wait_also_for(int events, int descriptor) {
  epoll_event wanted{EPOLLIN, {.fd = descriptor}};
  epoll_ctl(events, EPOLL_CTL_ADD, descriptor, &wanted);
}

}  // namespace

format::Exit exit_now(int status) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return WIFSIGNALED(status) ? format::Exit{now.count(), format::Ending::signal, WTERMSIG(status)}
                             : format::Exit{now.count(), format::Ending::exit, WEXITSTATUS(status)};
}

ExitWatcher::ExitWatcher(std::filesystem::path run_folder)
    : folder_(std::move(run_folder)),
      events_(epoll_create1(EPOLL_CLOEXEC)),
      stop_signal_(eventfd(0, EFD_CLOEXEC)) {
  if (events_ < 0 || stop_signal_ < 0) return;
  wait_also_for(events_, stop_signal_);
  try {
    thread_ = std::thread([this] { watch(); });
  } catch (const std::system_error&) {
    // The job goes on without.
  }
}

Exits ExitWatcher::stop() {
  if (thread_.joinable()) {
    eventfd_write(stop_signal_, 1);
    thread_.join();
  }
  return exits_;
}

void ExitWatcher::follow(const std::string& file_name) {
  const int32_t pid = format::local_pid_of_file(file_name);
  const int handle = pid > 0 ? syscall(kPidfdOpen, pid, 0) : -1;
  if (handle < 0) return;
  watched_[handle] = pid;
  wait_also_for(events_, handle);
}

void ExitWatcher::follow_new_files(int notifier) {
  alignas(inotify_event) char buffer[4096];
  const ssize_t size = read(notifier, buffer, sizeof buffer);
  for (ssize_t at = 0; at < size;) {
    const auto* event = reinterpret_cast<const inotify_event*>(buffer + at);
    if (event->len > 0) follow(event->name);
    at += sizeof *event + event->len;
  }
}

void ExitWatcher::learn_exit(int handle) {
  const int32_t pid = watched_.extract(handle).mapped();
  // A process that exits says so itself, and a zombie's status reads 0 to those who may not see it.
  const std::optional<int> status = exit_status_of(handle, pid);
  if (status && WIFSIGNALED(*status)) exits_[pid] = exit_now(*status);
  close(handle);
}

void ExitWatcher::watch() {
  // Files that are made on this host are announced on any file system.
  const int notifier = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
  inotify_add_watch(notifier, folder_.c_str(), IN_CREATE);
  wait_also_for(events_, notifier);
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder_, error); entry != end(entry);
       entry.increment(error)) {
    follow(entry->path().filename());
  }

  for (bool stopping = false;;) {
    epoll_event event{};
    const int ready = epoll_wait(events_, &event, 1, stopping ? 0 : -1);
    if (ready < 0 && errno == EINTR) continue;
    if (ready <= 0) break;
    if (event.data.fd == stop_signal_) {
      stopping = true;
      epoll_ctl(events_, EPOLL_CTL_DEL, stop_signal_, nullptr);
    } else if (event.data.fd == notifier) {
      follow_new_files(notifier);
    } else {
      learn_exit(event.data.fd);
    }
  }
}

}  // namespace lagline::cli
