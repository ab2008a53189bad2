// Lets one process at a time, of any job and host, decide what becomes of a folder. It is a file
// that is made exclusively, which is atomic on NFS too.
//
// The file of a holder that died is not removed to get at the lock: two waiters might each do that,
// and the second would remove the first's. They go on to the file with the next number instead.
#pragma once

#include <chrono>
#include <exception>
#include <filesystem>
#include <optional>

namespace lagline::cli {

/// The holder stood still for so long that another took it for dead.
struct LockLost : std::exception {};

class FolderLock {
 public:
  /// The lock's files get this path and a number. Does not take the lock yet.
  explicit FolderLock(std::filesystem::path stem) : stem_(std::move(stem)) {}
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

  /// Takes the lock, or waits a moment and returns false. Throws std::system_error.
  bool try_take();
  /// Returns once nobody who lives holds it.
  void await_free();

  /// To be called between the holder's steps. Throws LockLost.
  void renew();
  /// The time by the clock that stamps the files of this disk.
  std::chrono::nanoseconds taken_at() const { return taken_at_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::filesystem::path file(int number) const;
  /// Sleeps a little longer each time, or goes on to the next file if the holder has died.
  void wait_for_holder();

  std::filesystem::path stem_;
  int number_ = 0;
  bool held_ = false;
  std::chrono::nanoseconds taken_at_{};
  /// The holder's latest sign of life, and when that was seen or given.
  std::optional<std::chrono::nanoseconds> stamp_;
  Clock::time_point stamp_seen_;
  std::chrono::milliseconds pause_{2};
};

}  // namespace lagline::cli
