// The records that tell whether a job stands still, and why: types 106 to 109, all in the catalog.
// A later one with the same first field replaces an earlier.
#pragma once

#include <algorithm>

#include "format/sample_records.h"
#include "format/timeline_records.h"

namespace lagline::format {

/// A process that has stood for so long says where, and a job from a second later on.
inline constexpr uint32_t kLeastStandMs = 2000;
inline constexpr uint32_t kLeastStandstillMs = 3000;
/// NFS may hide a write for a minute. Only after longer has a process really stopped writing.
inline constexpr double kLongestSilenceS = 90;

/// Written every second. It holds durations, so that a reader needs no clock in common with the
/// writer, and one that is shown an old record sees less of a hang and never more.
struct Pulse {
  static constexpr RecordType kType = RecordType{106};
  static constexpr uint32_t kNever = UINT32_MAX;

  uint32_t id = 0;
  Time time = 0;
  /// Since it last finished something with another rank, was stopped, or sat at a prompt.
  uint32_t still_ms = 0;
  /// Since any of its threads computed, read or wrote.
  uint32_t idle_ms = 0;
  /// The longest for which one of them has waited for other ranks or a GPU.
  uint32_t waiting_ms = 0;
  /// Since a process that it started last computed, read or wrote. They are looked at only while it
  /// stands idle itself.
  uint32_t children_idle_ms = kNever;
  /// Threads that come and go have computed in the last second.
  bool has_brief_workers = false;
  /// Since another process of the job on its host, recorded or not, last worked without talking to
  /// ranks; and which that was. They are looked at only while the job may be hanging.
  uint32_t side_idle_ms = kNever;
  int32_t side_pid = 0;

  void fields(auto&& visit) {
    visit(id, Instant{time}, still_ms, idle_ms, waiting_ms, children_idle_ms, has_brief_workers,
          side_idle_ms, side_pid);
  }
};

/// What the latest pulses of a job's living processes say together.
struct JobPulse {
  uint32_t still_ms = Pulse::kNever;
  uint32_t idle_ms = Pulse::kNever;
  uint32_t waiting_ms = 0;

  void add(const Pulse& pulse) {
    still_ms = std::min(still_ms, pulse.still_ms);
    idle_ms = std::min({idle_ms, pulse.idle_ms, pulse.side_idle_ms});
    waiting_ms = std::max(waiting_ms, pulse.waiting_ms);
  }
  /// Work alone is progress only if nobody waits for it.
  uint32_t standstill_ms() const {
    return std::min(still_ms, std::max(waiting_ms, idle_ms != Pulse::kNever ? idle_ms : 0));
  }
};

/// One side of a message. `context` is 0 if there is none.
struct Address {
  int32_t peer = 0;
  uint32_t context = 0;
  int32_t tag = 0;

  void fields(auto&& visit) { visit(peer, context, tag); }
};

/// Where a thread of a process that stands still is. Any thread has one, with a number or without.
struct ThreadStand {
  static constexpr RecordType kType = RecordType{107};
  static constexpr size_t kMostThreads = 256;
  enum Flag : uint16_t {
    kComputes = 1,
    kMovesData = 2,
    /// Its call is one that finds nothing, again and again.
    kPolls = 4,
    /// Its sleep has a time limit.
    kIsTimed = 8,
    kReadsInput = 16,
    /// It sleeps, and is woken often, as by data on a socket.
    kIsOftenWoken = 32,
    /// It polls, and yet spends most of its time between the polls.
    kWorksBetweenPolls = 64,
    /// Its stack tells what kind of thread it is, but not where it now stands.
    kHasOldStack = 128,
    /// It gets through OpenMP's regions or barriers, however much it may spin in them.
    kAdvancesInTeam = 256,
    /// It wants a core, but has had too little of one for a sample. It may only be spinning.
    kIsUnsampled = 512,
  };

  /// Its place among the process's threads. One that is no longer taken has tid 0.
  uint32_t id = 0;
  int32_t tid = 0;
  Doing doing = Doing::running;
  uint16_t flags = 0;
  /// When it last computed, read or wrote; 0 while it does, and if it was never seen to. If it is
  /// busy within a thread runtime, when it was last sampled elsewhere.
  Time worked = 0;
  /// The thread that holds the mutex for which it waits, or 0.
  int32_t holder_tid = 0;
  /// As in `ThreadState`, for a call that has lasted.
  uint32_t site = 0;
  uint32_t object = 0;
  List<int32_t, kMaxAwaited + 1> awaited;
  /// What that call sends and receives.
  Address sent;
  Address received;
  /// Innermost first.
  List<uint32_t, 128> spots;
  /// When it last had `kIsOftenWoken`; 0 while it has, and if it never had.
  Time woken = 0;

  void fields(auto&& visit) {
    visit(id, tid, doing, flags, Instant{worked}, holder_tid, site, object, awaited, sent, received,
          spots, Instant{woken});
  }
};

/// One of the last few collectives that the process began on a communicator.
struct Posting {
  static constexpr RecordType kType = RecordType{108};
  uint32_t id = 0;
  uint32_t context = 0;
  /// From 1.
  uint32_t sequence = 0;
  /// For MPI the call's site, and otherwise 0 and the `ExchangeKind`.
  uint32_t site = 0;
  uint32_t exchange = 0;
  /// For MPI a world rank, and otherwise one of the communicator. Or kNoPeer.
  int32_t root = kNoPeer;
  /// For MPI in elements, and otherwise in bytes. 0 if the members need not agree on it.
  uint32_t size = 0;
  /// For an exchange: its place among the process's, on all communicators. It wraps round.
  uint32_t order = 0;

  void fields(auto&& visit) { visit(id, context, sequence, site, exchange, root, size, order); }
};

/// All messages that the process has begun to send to one peer, or to receive from it.
struct Channel {
  static constexpr RecordType kType = RecordType{109};
  uint32_t id = 0;
  TransferKind kind = TransferKind::send;
  /// 0 for MPI, whose channels span its communicators and whose peers are world ranks.
  uint32_t context = 0;
  uint32_t count = 0;
  /// The sum of their `mark_of`. Both ends have the same, if their messages match in any order.
  uint32_t marks = 0;
  Address last;

  static constexpr uint32_t mark_of(uint32_t context, int32_t tag) {
    const uint64_t mixed = (uint64_t{context} << 32 | static_cast<uint32_t>(tag)) * kGoldenRatio;
    return (mixed ^ mixed >> 29) * kGoldenRatio >> 32;
  }
  void fields(auto&& visit) { visit(id, kind, context, count, marks, last); }

 private:
  static constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
};

}  // namespace lagline::format
