#include "format/live.h"

#include <unistd.h>

namespace lagline::format {

bool Live::grow(Board& board, void* area, std::atomic<uint32_t>& backed, size_t bytes) {
  // An area grows by a quarter at least, so that it takes few system calls to reach any size.
  const size_t step = std::max<size_t>(getpagesize(), 8 << 10);
  for (uint32_t have = backed; have < bytes; have = backed) {
    const size_t most = (bytes + kLargestPageBytes - 1) / kLargestPageBytes * kLargestPageBytes;
    const size_t wanted = std::max<size_t>(bytes, have + have / 4);
    const size_t size = std::min(most, (wanted + step - 1) / step * step);
    const auto more = static_cast<int64_t>(size - have);
    const bool is_booked = board.take(more);
    const bool is_allocated = is_booked && allocate_pages(static_cast<char*>(area) + have, more);
    if (is_allocated && backed.compare_exchange_strong(have, size)) {
      booked_bytes += more;
      continue;
    }
    if (is_booked) board.used_bytes -= more;
    if (!is_allocated) {
      lacked_memory.set(true);
      board.lacked_memory.set(true);
      return false;
    }
  }
  return true;
}

bool Live::back_cells(Board& board, uint32_t count) {
  return back(board, cells, cell_bytes, count * sizeof(LiveCell)) &&
         (counts() == nullptr || back(board, counts(), counts_bytes, count * sizeof(LiveCounts)));
}

int32_t Live::add_thread(Board& board, int32_t tid, uint32_t room, bool adopted) {
  for (uint32_t number = thread_count; number < room; number = thread_count) {
    if (!back(board, threads, thread_bytes, (number + 1) * sizeof(LiveThread))) break;
    int32_t unused = 0;
    const bool is_ours = threads[number].tid.compare_exchange_strong(unused, tid);
    if (is_ours) threads[number].adopted = adopted;
    // Whoever took the number may have been killed or stopped before it said so.
    uint32_t count = number;
    thread_count.compare_exchange_strong(count, number + 1);
    if (is_ours) return static_cast<int32_t>(number);
  }
  return -1;
}

}  // namespace lagline::format
