// The parts of a live mapping that a recorded call touches: its cell, and its thread's state.
#pragma once

#include "format/hang_records.h"
#include "format/io_records.h"
#include "format/sample_records.h"
#include "format/shared_memory.h"

namespace lagline::format {

inline constexpr uint32_t kMaxThreads = 512;
inline constexpr uint32_t kMaxCells = 20480;
/// For the process, and as many again for its observer.
inline constexpr uint32_t kMaxModules = 1024;
inline constexpr uint32_t kMaxSites = 16384;
inline constexpr uint32_t kMaxRegions = 16384;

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
    Shared<Time> end;
  } recent[kSamplesPerRow];
  /// Of its site's name. A cell with no site counts as an exchange of the user's.
  Domain domain;
  Role role;

  /// The observer writes the rest.
  Shared<int64_t> gap_preempted_ns;
  Shared<int64_t> call_preempted_ns;
  Shared<int64_t> gap_blocked_ns;
  Shared<int64_t> call_blocked_ns;
  /// What the process took for computation, and was a polling loop kept off its core.
  Shared<Time> stalled;

  Sums sums() const {
    const Time moved = stalled.get();
    return {count.acquire(),      gap.get() - moved,      call.get() + moved,
            bytes.get(),          gap_preempted_ns.get(), call_preempted_ns.get(),
            gap_blocked_ns.get(), call_blocked_ns.get()};
  }
};
static_assert(sizeof(LiveCell) == 232);

/// With --counters: what a cell has counted in its gaps and its calls.
struct LiveCounts {
  struct Sum {
    Shared<uint64_t> value;
    /// How long it was wanted, and how long the CPU had room for it.
    Shared<uint64_t> enabled_ns;
    Shared<uint64_t> running_ns;
  };
  Shared<bool> counted[kMaxCpuCounters];
  Sum gap[kMaxCpuCounters];
  Sum call[kMaxCpuCounters];
};

/// When one step took place. The observer sees when a thread was off its core or was sampled, and
/// needs these to tell in which step that was.
///
/// A thread marks every step while its ring is nearly empty. After that it marks only the steps
/// that cross a multiple of `LiveProcess::mark_period`: all long ones, and a fair sample of the
/// rest.
struct Mark {
  enum Flag : uint8_t {
    kOnPeriod = 1,   ///< Steps before it may have no mark.
    kWithinGap = 2,  ///< It lies within the gap of a step that comes later.
    kStalled = 4,    ///< Its gap is what a run of polls took too long.
  };
  static constexpr size_t kPerRing = 2048;

  Time end;
  float gap;
  float call;
  uint32_t cell;
  uint8_t flags;
};

struct LiveStdio {
  static constexpr size_t kMostFunctions = 32;

  std::atomic<uint64_t> count;
  std::atomic<uint64_t> bytes;
};

/// The side of a message that a blocking call has begun. It stays after the call.
struct LiveAddress {
  Shared<uint32_t> site;
  Shared<int32_t> peer;
  Shared<uint32_t> context;
  Shared<int32_t> tag;

  Address of_site(uint32_t open_site) const {
    return site.get() == open_site ? Address{peer.get(), context.get(), tag.get()} : Address{};
  }
};

struct alignas(64) LiveThread {
  /// The fields of a ThreadState.
  Shared<Time> last_end;
  Shared<Time> open_since;
  /// The first step to end after this time gets a mark, once the thread has a ring for them.
  Shared<Time> next_mark;
  Shared<uint32_t> last_site;
  Shared<uint32_t> open_site;
  Shared<uint32_t> region;
  Shared<int32_t> peer;
  Shared<uint32_t> object;
  /// Meaningful while `peer` is kSeveralPeers.
  Shared<uint32_t> awaited_count;
  /// Of the latest call.
  Shared<Domain> open_domain;
  Shared<bool> ended;
  Shared<int32_t> awaited[kMaxAwaited];
  LiveAddress sent;
  LiveAddress received;

  /// The observer found it busy, and it has made no call yet.
  std::atomic<bool> adopted;
  /// Changes when a new thread takes over an ended one's number.
  std::atomic<int32_t> tid;
  /// When the first step began. 0 before that.
  Shared<Time> first_begin;
  /// When the open gap began, if it has held quick calls since. Otherwise 0.
  Shared<Time> uncut_since;
  Shared<Time> probe_time;
  Shared<uint64_t> probes;
  /// Its time in the speed probe and in unwinding.
  Shared<Time> asides;
  Shared<bool> has_marks;
  std::atomic<uint32_t> mark_bytes;
  Shared<uint64_t> mark_head;
  Shared<uint64_t> mark_tail;
  Shared<uint64_t> trace_head;
  Shared<uint64_t> trace_tail;
  std::atomic<uint32_t> trace_bytes;
  LiveStdio stdio[LiveStdio::kMostFunctions];

  bool is_in_polling_loop() const { return open_since.get() < last_end.get(); }

  /// `open_site`, or 0 for a polling loop that was left. That stays open until the next call, but
  /// while it goes on it books its time every few microseconds.
  uint32_t site_open_at(Time now, Time patience) const {
    const uint32_t site = open_site.acquire();
    return is_in_polling_loop() && now - last_end.get() > patience ? 0 : site;
  }
};

struct LiveAmount {
  std::atomic<uint64_t> count;
  std::atomic<Time> time;
  std::atomic<uint64_t> bytes;
};

struct LiveFile {
  /// The first thread with a step on the file adds to `own`, with no locked instruction.
  std::atomic<const void*> owner;
  /// The `object` of its steps.
  std::atomic<uint32_t> family;
  std::atomic<FileScope> scope;
  std::atomic<bool> mpi_io;
  LiveAmount own[kIoKinds];
  LiveAmount shared[kIoKinds];
};

}  // namespace lagline::format
