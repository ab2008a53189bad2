#include "recorder/link.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <cstring>

#include "recorder/keep_errno.h"
#include "recorder/modules.h"
#include "recorder/own_code.h"
#include "recorder/settings.h"

namespace lagline::recorder {
namespace {

using format::Board;

constinit std::atomic<Board*> the_board = nullptr;

/// An orphan becomes the child of such a process, whose `wait` would then see the observer.
bool adopts_orphans() {
  int is_subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper, 0L, 0L, 0L);
  return is_subreaper != 0 || getpid() == 1;
}

format::Path observer_program() {
  if (settings().observer != nullptr) return format::Path("%s", settings().observer);
  const LoadedModule library = find_module(reinterpret_cast<uintptr_t>(__ehdr_start));
  const std::string_view path = library ? library.path : "";
  return format::Path("%.*s%s", static_cast<int>(path.rfind('/') + 1), path.data(),
                      format::kObserverFile);
}

}  // namespace

Board* known_board() { return the_board.load(std::memory_order_acquire); }

Board* join_board() {
  // A closed one stays mapped, since other threads may be looking at it.
  if (known_board() == nullptr || known_board()->stage != Board::kOpen) {
    the_board = format::open_board(settings().destination, settings());
  }
  return known_board();
}

bool may_start_at_once(Board& board) {
  // A start takes some 0.5 ms, so these cost a job 16 ms and then 0.5% of one core.
  constexpr int64_t kBetweenStartsNs = 100'000'000;
  constexpr int64_t kStartsAtOnce = 32;
  const int64_t now_ns = format::kernel_clock_ns(CLOCK_MONOTONIC);
  for (int64_t next_ns = board.next_start_ns; next_ns <= now_ns;) {
    const int64_t own_ns = std::max(next_ns, now_ns - kStartsAtOnce * kBetweenStartsNs);
    if (board.next_start_ns.compare_exchange_weak(next_ns, own_ns + kBetweenStartsNs)) return true;
  }
  return false;
}

bool is_storm(const Board& board) {
  return board.next_start_ns > format::kernel_clock_ns(CLOCK_MONOTONIC);
}

void summon_observer(Board& board, bool is_ending) {
  // Trying again and again for each process of a job would slow it.
  if (board.start_error != 0 || (!is_ending && board.beats())) return;
  const bool adopts = adopts_orphans();
  if (adopts && getpid() == 1 && !is_ending) return;
  if (adopts) prctl(PR_SET_CHILD_SUBREAPER, 0L, 0L, 0L, 0L);
  format::start_observer(board, observer_program().c_str());
  if (adopts && getpid() != 1) prctl(PR_SET_CHILD_SUBREAPER, 1L, 0L, 0L, 0L);
}

void introduce(Recording& recording) {
  // Either this sees that the board is closing, or the observer sees the mapping before it goes.
  ++recording.board->mappings_made;
  if (recording.board->stage != Board::kOpen) {
    Board* board = join_board();
    if (board != nullptr && board != recording.board) {
      board->used_bytes += recording.live->booked_bytes;
      recording.board = board;
      ++board->mappings_made;
    }
  }
  summon_observer(*recording.board);
  // The observer finds the others at its next round, if they last that long.
  if (recording.live->kept.get()) format::ring(recording.board->bell);
}

void wake_observer(Recording& recording) {
  const KeepErrno keep;
  format::ring(recording.live->is_watched.get() ? recording.live->bell : recording.board->bell);
}

bool await_answer(Recording& recording, uint32_t answers_seen) {
  constexpr int64_t kWaitNs = 20'000'000;
  // A file system that hangs may cost the program this much once, and then only records.
  constexpr int kMostWaits = 250;
  if (recording.stalled_at == answers_seen + 1) return false;
  const KeepErrno keep;
  std::atomic<uint32_t>& answers = recording.live->answers;
  // One wait in any case: the whole job may just have been continued.
  for (int waits = 0; answers == answers_seen && waits < kMostWaits; ++waits) {
    if (waits > 0 && !recording.board->beats()) break;
    // It may have no thread or memory left for this process.
    if (waits > kMostWaits / 5 && !recording.live->is_watched.get()) break;
    wake_observer(recording);
    format::await_change(answers, answers_seen, kWaitNs);
  }
  if (answers != answers_seen) return true;
  recording.stalled_at = answers_seen + 1;
  return false;
}

void await_flag(Recording& recording, const format::Shared<bool>& flag) {
  constexpr int kMostAnswers = 16;
  recording.stalled_at = 0;
  for (int i = 0; i < kMostAnswers; ++i) {
    const uint32_t answers_seen = recording.live->answers;
    if (flag.acquire() || !await_answer(recording, answers_seen)) return;
  }
}

}  // namespace lagline::recorder
