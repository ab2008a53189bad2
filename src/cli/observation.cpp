#include "cli/observation.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "format/run.h"

namespace lagline::cli {

Observation::Observation(const Launch& launch)
    : program_(launch.guest.parent_path() / format::kObserverFile) {
  const auto value_of = [&](const char* name) -> std::string_view {
    const auto found = launch.environment.find(name);
    return found != launch.environment.end() ? std::string_view(found->second) : "";
  };
  destination_.read(value_of);
  format::Wishes wishes;
  wishes.read(value_of);
  board_ = format::open_board(destination_, wishes, /*stays=*/true);
  if (board_ == nullptr) {
    throw std::runtime_error(fmt::format("cannot make shared memory in {}: {}",
                                         format::kSharedFolders[0], std::strerror(errno)));
  }
  // Our other children must not keep the observer.
  madvise(board_, sizeof *board_, MADV_DONTFORK);
  // If it cannot start, the processes count all the same, and settle() writes that.
  format::start_observer(*board_, program_.c_str());
}

void Observation::release() { format::close_board(std::exchange(board_, nullptr)); }

void Observation::await_observer(format::Board& board) const {
  constexpr int64_t kWaitNs = 50'000'000;
  constexpr int kMostWaits = 400;
  constexpr int kMostStarts = 3;
  const uint32_t asked = ++board.settles_asked;
  for (int waits = 0, starts = 0; waits < kMostWaits; ++waits) {
    const uint32_t bell = board.settle_bell;
    if (static_cast<int32_t>(board.settles_done - asked) >= 0) return;
    if (!format::has_observer(board)) {
      if (board.stage == format::Board::kClosed || ++starts > kMostStarts ||
          !format::start_observer(board, program_.c_str())) {
        return;
      }
    } else if (!board.beats() && board.observer_pid.acquire() > 0 &&
               board.observer_boot_id.view() == format::boot_identity().view()) {
      // It was stopped, and holds what nobody else may write.
      kill(board.observer_pid.get(), SIGCONT);
    }
    format::ring(board.bell);
    format::await_change(board.settle_bell, bell, kWaitNs);
  }
}

std::filesystem::path Observation::settle() const {
  if (format::Board* board = format::find_board(format::board_token(destination_))) {
    await_observer(*board);
    const bool is_orphaned =
        board->stage != format::Board::kClosed && !format::has_observer(*board);
    format::close_board(board);
    if (is_orphaned) format::salvage_run(destination_.folder);
  }
  return folder();
}

std::filesystem::path Observation::folder() const {
  return format::make_run(destination_.folder, destination_.manifest);
}

}  // namespace lagline::cli
