#include "cli/folder_lock.h"

#include <unistd.h>

#include <thread>
#include <utility>

#include "cli/presence.h"

namespace lagline::cli {

FolderLock::~FolderLock() {
  if (!held_) return;
  for (int number = 0; number <= number_; ++number) unlink(file(number).c_str());
}

std::filesystem::path FolderLock::file(int number) const {
  return stem_.string() + std::to_string(number);
}

bool FolderLock::try_take() {
  // The dead holders' files go with their successor's, and the count then starts again.
  if (number_ > 0 && !written_at(file(number_ - 1))) number_ = 0;
  const int error = make_presence(file(number_));
  if (error == EEXIST) {
    wait_for_holder();
    return false;
  }
  if (error != 0) throw std::system_error(error, std::generic_category());
  held_ = true;
  stamp_seen_ = Clock::now();
  taken_at_ = written_at(file(number_)).value_or(std::chrono::nanoseconds());
  return true;
}

void FolderLock::await_free() {
  while (!held_ && written_at(file(number_))) wait_for_holder();
}

void FolderLock::wait_for_holder() {
  // A holder renews its file every second. The job's start waits for this.
  constexpr std::chrono::seconds kPatience(20);
  // Thousands of ranks may be asking one file server.
  constexpr std::chrono::milliseconds kLongestPause(250);
  const std::optional<std::chrono::nanoseconds> stamp = written_at(file(number_));
  if (std::exchange(stamp_, stamp) != stamp) stamp_seen_ = Clock::now();
  const bool is_silent = Clock::now() - stamp_seen_ > kPatience;
  // A holder may also have let go and then ended, in which case its file is no longer there.
  if (stamp && (is_silent || maker_runs(file(number_)) == false) &&
      written_at(file(number_)) == stamp) {
    ++number_;
    stamp_.reset();
    return;
  }
  std::this_thread::sleep_for(pause_);
  pause_ = std::min(pause_ + pause_ / 2, kLongestPause);
}

void FolderLock::renew() {
  if (Clock::now() - stamp_seen_ < std::chrono::seconds(1)) return;
  stamp_seen_ = Clock::now();
  held_ = renew_presence(file(number_)) && !written_at(file(number_ + 1));
  if (!held_) throw LockLost();
}

}  // namespace lagline::cli
