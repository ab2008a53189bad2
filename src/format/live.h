// The live mapping: the shared memory in which a process keeps all that is not yet in its file.
//
// It is a preallocated file in /dev/shm, so that it outlives SIGKILL and a store can never raise
// SIGBUS. The program's threads only ever add to their own cells. A helper thread turns the
// differences into slices and moves the queues into the file; after a kill, a salvage does the same
// once more. No reader stops a writer: a cell's count is stored last, so a reader may see the time
// of one step whose count comes at its next look, and nothing worse.
//
// The layout is private to one build. It is not part of the stored format.
#pragma once

#include <atomic>

#include "format/block.h"
#include "format/system_files.h"
#include "format/trace.h"

namespace lagline::format {

inline constexpr uint64_t kLiveMagic = 0x314556494C47414C;  // "LAGLIVE1"

inline Text<48> live_path(uint64_t token) {
  return Text<48>("/dev/shm/lagline-%016llx", static_cast<unsigned long long>(token));
}

inline constexpr uint32_t kMaxThreads = 512;
inline constexpr uint32_t kMaxCells = 20480;
inline constexpr uint32_t kMaxSites = 16384;
inline constexpr uint32_t kMaxRegions = 16384;
inline constexpr uint32_t kQueueBytes = 256 << 10;
inline constexpr uint32_t kTraceRingEntries = 32768;
/// The threads after these trace into private memory, and a kill loses their last second.
inline constexpr uint32_t kSharedTraceRings = 4;

/// A value with one writer, which others may read at any time.
template <class T>
class Shared {
 public:
  T get() const { return value_.load(std::memory_order_relaxed); }
  void set(T value) { value_.store(value, std::memory_order_relaxed); }
  void add(T amount) { set(get() + amount); }
  /// Whoever sees this value through acquire() also sees the stores before it.
  void publish(T value) { value_.store(value, std::memory_order_release); }
  T acquire() const { return value_.load(std::memory_order_acquire); }

 private:
  std::atomic<T> value_;
};

/// A cell's identity, packed so that finding it takes two comparisons.
struct CellKey {
  uint64_t place;
  uint64_t target;

  static constexpr int kFromShift = 14, kRegionShift = 28, kThreadShift = 42, kSizeShift = 52,
                       kKindShift = 59;
  /// A peer needs 24 bits, so the work bucket flips the 8 above them, which only repeat its sign.
  static constexpr int kWorkShift = 24;

  static constexpr CellKey of(const Cell& cell) {
    return {
        cell.site | uint64_t{cell.from} << kFromShift | uint64_t{cell.region} << kRegionShift |
            uint64_t{cell.thread} << kThreadShift | uint64_t{cell.size} << kSizeShift |
            static_cast<uint64_t>(cell.kind) << kKindShift,
        (static_cast<uint32_t>(cell.peer) ^ cell.work << kWorkShift) | uint64_t{cell.object} << 32};
  }

  constexpr Cell unpack(uint32_t id) const {
    const auto bits = [this](int from, int to) {
      return static_cast<uint32_t>(place >> from) & ((1U << (to - from)) - 1);
    };
    const int32_t peer = static_cast<int32_t>(target << (32 - kWorkShift)) >> (32 - kWorkShift);
    return {.id = id,
            .kind = static_cast<CellKind>(place >> kKindShift),
            .thread = bits(kThreadShift, kSizeShift),
            .site = bits(0, kFromShift),
            .from = bits(kFromShift, kRegionShift),
            .region = bits(kRegionShift, kThreadShift),
            .size = bits(kSizeShift, kKindShift),
            .peer = peer,
            .object = static_cast<uint32_t>(target >> 32),
            .work = static_cast<uint32_t>(target ^ peer) >> kWorkShift};
  }

  bool operator==(const CellKey&) const = default;
};

struct LiveCell {
  CellKey key;
  Shared<uint64_t> count;
  Shared<Time> gap;
  Shared<Time> call;
  Shared<uint64_t> bytes;
  /// The cell of the step that followed last time. Only for the process itself, and never null.
  Shared<LiveCell*> successor;
  /// The last fragments, at their count modulo the size.
  struct {
    Shared<float> gap;
    Shared<float> call;
  } recent[kSamplesPerRow];
  Shared<int64_t> gap_preempted_ns;
  Shared<int64_t> call_preempted_ns;
  Shared<int64_t> gap_blocked_ns;
  Shared<int64_t> call_blocked_ns;

  Sums sums() const {
    return {count.acquire(),
            gap.get(),
            call.get(),
            bytes.get(),
            gap_preempted_ns.get(),
            call_preempted_ns.get(),
            gap_blocked_ns.get(),
            call_blocked_ns.get()};
  }
};
static_assert(sizeof(LiveCell) == 152);

/// The fields of a ThreadState, and the thread's place in its trace ring.
struct alignas(64) LiveThread {
  Shared<Time> last_end;
  Shared<Time> open_since;
  Shared<uint32_t> last_site;
  Shared<uint32_t> open_site;
  Shared<uint32_t> region;
  Shared<int32_t> peer;
  Shared<uint32_t> object;
  /// Meaningful while `peer` is kSeveralPeers.
  Shared<uint32_t> awaited_count;
  Shared<int32_t> awaited[kMaxAwaited];
  Shared<bool> ended;
  Shared<uint64_t> trace_head;
  Shared<uint64_t> trace_tail;

  bool is_in_polling_loop() const { return open_since.get() < last_end.get(); }
  /// `open_site`, or 0 for a polling loop that was left. That stays open until the next call, but
  /// while it goes on it books its time every few microseconds.
  uint32_t site_open_at(Time now, Time patience) const {
    const uint32_t site = open_site.acquire();
    return is_in_polling_loop() && now - last_end.get() > patience ? 0 : site;
  }
};
static_assert(sizeof(LiveThread) == 128);

/// Encoded records on their way to the file. Head and tail are positions in the stream, and always
/// lie between records.
struct LiveQueue {
  Shared<uint64_t> head;
  Shared<uint64_t> tail;
  uint8_t bytes[kQueueBytes];
};

struct Live {
  uint64_t magic;
  uint64_t token;
  uint64_t size_bytes;
  /// The process's file in its run.
  Path file;
  /// While the process is on trial it has no file, and its mapping is litter once it has gone.
  Shared<bool> on_trial;
  int32_t pid;
  uint64_t start_jiffies;
  Text<80> boot_id;
  /// A trace keeps times as multiples of this.
  uint64_t trace_unit_ticks;
  /// A polling loop that has booked nothing for so long was left, and not merely kept off its core.
  Time poll_patience_ticks;
  /// The helper thread's last look: the last moment at which the process is known to have lived.
  Shared<Time> alive_ticks;
  Shared<int64_t> alive_monotonic_ns;
  Shared<int64_t> peak_rss_bytes;
  /// How the process is ending, if it had the time to say.
  Shared<Ending> ending;
  Shared<int32_t> ending_code;
  std::atomic<uint64_t> dropped;
  Shared<uint32_t> thread_count;
  /// Cell 0 is not used.
  Shared<uint32_t> cell_count;

  LiveQueue queues[2];
  LiveThread threads[kMaxThreads];
  LiveCell cells[kMaxCells];
  /// Part of the mapping only with --trace.
  TraceEntry traces[kSharedTraceRings][kTraceRingEntries];

  static constexpr size_t bytes(bool traced) {
    return sizeof(Live) - (traced ? 0 : sizeof(traces));
  }
  LiveQueue& queue(Stream stream) { return queues[static_cast<int>(stream)]; }
};

}  // namespace lagline::format
