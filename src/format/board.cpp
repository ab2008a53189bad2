#include "format/board.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <ctime>

#include "format/hash.h"

namespace lagline::format {
namespace {

/// A folder that cannot hold a few processes is not worth starting in.
constexpr int64_t kLeastShareBytes = 1 << 20;
constexpr int kMostAttempts = 2000;

void pause_briefly() {
  std::atomic<uint32_t> never = 0;
  await_change(never, 0, 500'000);
}

Board* set_up_board(int file, uint32_t place, const Destination& destination,
                    const Wishes& wishes) {
  if (Board* made_meanwhile = map_board(file)) return made_meanwhile;
  while (syscall(SYS_fallocate, file, 0, 0L, sizeof(Board)) != 0) {
    if (errno != EINTR) return nullptr;
  }
  void* memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) return nullptr;
  auto* board = static_cast<Board*>(memory);
  board->token = board_token(destination);
  board->place = place;
  board->used_bytes = (sizeof(Board) / kLargestPageBytes + 1) * kLargestPageBytes;
  board->allowed_bytes = share_of_folder(kSharedFolders[place], sizeof(Board));
  board->destination = destination;
  board->wishes = wishes;
  board->magic.publish(kBoardMagic);
  return board;
}

int open_existing(uint64_t token, uint32_t& place) {
  for (place = 0; place < std::size(kSharedFolders); ++place) {
    const int file = open_shared(SharedPath(kSharedFolders[place], token).c_str());
    if (file >= 0) return file;
  }
  return -1;
}

int open_or_make(uint64_t token, uint32_t& place) {
  if (const int file = open_existing(token, place); file >= 0) return file;
  if (!file_may_grow_to(sizeof(Board))) {
    errno = EFBIG;
    return -1;
  }
  int first_error = 0;
  for (place = 0; place < std::size(kSharedFolders); ++place) {
    errno = ENOSPC;
    if (share_of_folder(kSharedFolders[place], 0) >= kLeastShareBytes) {
      const int file = open_shared(SharedPath(kSharedFolders[place], token).c_str(), O_CREAT);
      if (file >= 0) return file;
    }
    if (first_error == 0) first_error = errno;
  }
  errno = first_error;
  return -1;
}

}  // namespace

bool Board::beats() const {
  // The observer beats several times as often.
  constexpr int64_t kSilenceNs = 400'000'000;
  return kernel_clock_ns(CLOCK_MONOTONIC) - heartbeat_ns.get() < kSilenceNs;
}

bool Board::take(int64_t bytes) {
  int64_t used = used_bytes;
  while (used + bytes <= allowed_bytes) {
    if (used_bytes.compare_exchange_weak(used, used + bytes)) return true;
  }
  return false;
}

void Board::announce(int32_t pid, Arrival::Kind kind, bool kept, int32_t rank, int32_t size) {
  Arrival& arrival = arrivals[arrival_count++ % kArrivals];
  arrival.kind = kind;
  arrival.kept = kept;
  arrival.rank = rank;
  arrival.size = size;
  arrival.pid.publish(pid);
}

uint64_t board_token(const Destination& destination) {
  // The rest of the manifest may differ between ranks until one of them has written it.
  const std::string_view job = before(after(destination.manifest, "\njob "), '\n');
  const uint64_t hash = hash_text(destination.folder, hash_text(job, geteuid()));
  utsname system{};
  uname(&system);
  return job_of_token(hash_text(system.nodename, hash) | uint64_t{1} << 32);
}

Board* map_board(int file) {
  // A page that does not exist yet must not be touched.
  uint64_t magic = 0;
  if (syscall(SYS_pread64, file, &magic, sizeof magic, 0L) != sizeof magic ||
      magic != kBoardMagic || syscall(SYS_lseek, file, 0L, SEEK_END) != sizeof(Board)) {
    return nullptr;
  }
  void* memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return memory != MAP_FAILED ? static_cast<Board*>(memory) : nullptr;
}

Board* open_board(const Destination& destination, const Wishes& wishes, bool stays) {
  const uint64_t token = board_token(destination);
  for (int attempt = 0; attempt < kMostAttempts; ++attempt, pause_briefly()) {
    uint32_t place = 0;
    const int file = open_or_make(token, place);
    if (file < 0) return nullptr;
    if (stays) take_hold(file, Hold::user);
    Board* board = map_board(file);
    if (board == nullptr && take_hold(file, Hold::set_up)) {
      board = set_up_board(file, place, destination, wishes);
      const int error = errno;
      if (board == nullptr)
        syscall(SYS_unlinkat, AT_FDCWD, SharedPath(kSharedFolders[place], token).c_str(), 0);
      drop_hold(file, Hold::set_up);
      if (board == nullptr) {
        close_file(file);
        errno = error;
        return nullptr;
      }
    }
    // Its observer was killed as it closed it.
    if (board != nullptr && board->stage != Board::kOpen && take_hold(file, Hold::observer)) {
      if (syscall(SYS_faccessat, AT_FDCWD, board->path_of(token).c_str(), F_OK) == 0 &&
          board->stage == Board::kClosing) {
        board->stage = Board::kOpen;
      }
      drop_hold(file, Hold::observer);
    }
    close_file(file);
    if (board != nullptr && board->stage == Board::kOpen) return board;
    close_board(board);
  }
  errno = ETIMEDOUT;
  return nullptr;
}

Board* find_board(uint64_t token) {
  uint32_t place = 0;
  const int file = open_existing(token, place);
  Board* board = file >= 0 ? map_board(file) : nullptr;
  close_file(file);
  return board;
}

void close_board(Board* board) {
  if (board != nullptr) munmap(board, sizeof *board);
}

bool has_observer(const Board& board) {
  const int file = open_shared(board.path_of(board.token).c_str());
  const bool found = file >= 0 && is_held(file, Hold::observer);
  close_file(file);
  return found;
}

}  // namespace lagline::format
