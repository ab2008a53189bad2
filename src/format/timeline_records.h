// The records of the timeline: the first tier's view of when things happened. Its size is bounded
// whatever the call rate. Slices of different processes do not begin at the same moments.
#pragma once

#include <algorithm>
#include <bit>

#include "format/records.h"

namespace lagline::format {

inline constexpr int64_t kSliceNs = 100'000'000;

/// The steps that one thread finished between two looks of the recorder, about kSliceNs apart.
/// `begin` and `end` are the ends of steps, so a thread's slices follow each other with no hole,
/// and a long step makes a long slice. Its rows and peer waits follow it directly.
struct Slice {
  static constexpr RecordType kType = RecordType::slice;
  uint32_t thread = 0;
  Time begin = 0;
  Time end = 0;

  void fields(auto&& visit) { visit(thread, Instant{begin}, Instant{end}); }
};

/// A duration relative to its row's mean: it is mean * 2^(sample / kSampleStepsPerOctave).
using Sample = int8_t;
inline constexpr int kSampleStepsPerOctave = 16;

/// What one step cell summed within the slice. The cells that took most time have a row each, and
/// the rest share one with cell 0, whose count is 0.
struct SliceRow {
  static constexpr RecordType kType = RecordType::slice_row;
  uint32_t cell = 0;
  Sums sums;
  /// A coarse histogram: the durations of the row's last few fragments, each standing for
  /// count / size of them. Empty if the count is 1, or if that part took a negligible share of the
  /// slice.
  List<Sample, kSamplesPerRow> gap_samples;
  List<Sample, kSamplesPerRow> call_samples;

  void fields(auto&& visit) {
    visit(cell);
    sums.fields(visit, gap_samples, call_samples);
  }
};

/// The slice's time in calls that may have waited for `peer`. The peers with most have one each,
/// and the rest share kOtherPeers.
struct PeerWait {
  static constexpr RecordType kType = RecordType::peer_wait;
  int32_t peer = 0;
  Time time = 0;

  void fields(auto&& visit) { visit(peer, Duration{time}); }
};

/// Ticks are the multiples of this in Unix time, about 2 ms apart, and so common to all threads and
/// hosts. A thread that would need too many snapshots heeds only every second tick, every fourth,
/// and so on.
inline constexpr int64_t kTickNs = 1 << 21;
inline constexpr int64_t kSnapshotUnitNs = 128;

/// A short run needs every tick to be judged, and a long one must stay small. So a process of this
/// age keeps one tick in so many.
constexpr double thinning_at(double age_ns) {
  constexpr double kYouthNs = 60e9;
  constexpr double kMostThinning = 8;
  return std::clamp(age_ns / kYouthNs, 1.0, kMostThinning);
}
/// The same as a power of two.
constexpr uint32_t sparseness_at(double age_ns) {
  return std::bit_width(static_cast<uint32_t>(thinning_at(age_ns))) - 1;
}

/// A step in which a thread stood at one or more ticks. Times are in kSnapshotUnitNs.
struct Snapshot {
  /// From the last tick of the snapshot before it to its own last.
  uint32_t ticks = 0;
  uint32_t cell = 0;
  /// At that tick. A tick is moved by up to 0.1 ms, alike on all of a host, so the times below
  /// cannot tell this of a short step.
  bool in_call = false;
  /// From the end of the snapshot before it to its own begin: the steps that held no tick.
  int64_t hole = 0;
  uint64_t gap = 0;
  uint64_t call = 0;
  /// As in `Sums`.
  uint64_t gap_preempted = 0;
  uint64_t call_preempted = 0;
  uint64_t gap_blocked = 0;

  void fields(auto&& visit) {
    visit(ticks, cell, in_call, hole, gap, call, gap_preempted, call_preempted, gap_blocked);
  }
};

/// Where one thread stood at the ticks, as far as it has finished those steps since the last look.
/// Side by side, the threads' snapshots show who waited for whom.
struct Snapshots {
  static constexpr RecordType kType = RecordType::snapshots;
  uint32_t thread = 0;
  /// A tick, from which the first snapshot counts both its ticks and its hole.
  Time origin = 0;
  /// It heeded the ticks whose number is a multiple of two to this power.
  uint32_t sparseness = 0;
  List<Snapshot, 64> steps;

  void fields(auto&& visit) { visit(thread, Instant{origin}, sparseness, steps); }
};

/// What the system did to one thread between two looks, whether or not it made calls. Which fields
/// were measured is told by the sources "switches", "page-faults", "steal", "throttling" and
/// "speed-probe".
struct Witness {
  static constexpr RecordType kType = RecordType::witness;
  uint32_t thread = 0;
  Time begin = 0;
  Time end = 0;
  /// From timed context switches. Otherwise the times come from the scheduler's totals, which can
  /// lag by a few milliseconds, and cells hold no off-core times.
  bool exact = false;
  /// Runnable but off its core. This includes sched_yield and throttling, but not steal.
  int64_t preempted_ns = 0;
  uint32_t preemptions = 0;
  /// The CPU that it last ran on.
  int32_t cpu = 0;
  /// The mean time of the speed probe, a fixed loop run on this thread every few milliseconds, in
  /// thousandths of `Time`'s unit. 0 if it did not run. It runs only when the thread makes calls.
  Time probe_milli = 0;
  uint32_t probes = 0;
  uint32_t minor_faults = 0;
  int64_t blocked_ns = 0;
  uint32_t blocks = 0;
  uint32_t major_faults = 0;
  /// Taken from `cpu` by the hypervisor, in steps of 10 ms.
  int64_t steal_ns = 0;
  /// The process's cgroup was out of CPU quota, summed over its CPUs.
  int64_t throttled_ns = 0;
  /// When the thread was much preempted: another process seen running on its CPU.
  int32_t competitor_pid = 0;
  std::string_view competitor;
  /// Its time on a core, and the kernel's part of that. The latter grows in steps of 10 ms.
  int64_t cpu_ns = 0;
  int64_t system_ns = 0;
  /// From the CPU's counters, outside the kernel, and scaled; see the source "pmu". 0 if not
  /// counted.
  uint64_t instructions = 0;
  uint64_t cycles = 0;
  /// Of the last level.
  uint64_t cache_misses = 0;
  /// Cycles in which the core's back end was stalled, mostly on memory.
  uint64_t stalled_cycles = 0;
  /// Its system calls that wrote, to anything. Only counted for a first thread that makes no calls.
  uint32_t writes = 0;
  /// For a first thread: the CPU time of the children that its process has waited for meanwhile.
  int64_t children_cpu_ns = 0;

  void fields(auto&& visit) {
    visit(thread, Instant{begin}, Instant{end}, exact, preempted_ns, preemptions, cpu,
          Duration{probe_milli}, probes, minor_faults, blocked_ns, blocks, major_faults, steal_ns,
          throttled_ns, competitor_pid, competitor, cpu_ns, system_ns, instructions, cycles,
          cache_misses, stalled_cycles, writes, children_cpu_ns);
  }
};

/// The process's resident memory, when it has changed.
struct Memory {
  static constexpr RecordType kType = RecordType::memory;
  Time time = 0;
  int64_t rss_bytes = 0;

  void fields(auto&& visit) { visit(Instant{time}, rss_bytes); }
};

/// One of the CPU's two flags for denormal numbers was newly found set, and that for operands is.
struct Denormals {
  static constexpr RecordType kType = RecordType::denormals;
  /// When it was last found clear, or else the process's start.
  Time clear = 0;
  Time set = 0;
  /// That for results is set too.
  bool underflowed = false;

  void fields(auto&& visit) { visit(Instant{clear}, Instant{set}, underflowed); }
};

/// Once for a process: how many CPUs its job had on the host.
struct HostCpus {
  static constexpr RecordType kType = RecordType::host_cpus;
  /// In the affinity mask with which the observer was started.
  uint32_t given = 0;
  /// In the widest mask that its cgroup allows.
  uint32_t allowed = 0;

  void fields(auto&& visit) { visit(given, allowed); }
};

enum class TransferKind : uint8_t { send, receive, collective };

/// One side of a message or of a collective. The two sides of a message have the same `context`,
/// `tag` and `sequence`, and each other as `peer`; all sides of a collective have the same
/// `context` and `sequence`.
struct Envelope {
  TransferKind kind = TransferKind::send;
  /// For a collective: its root, or kNoPeer.
  int32_t peer = kNoPeer;
  /// The communicator's members; see GroupRange.
  uint32_t group = 0;
  /// Tells communicators apart, duplicates too. The same in every process.
  uint32_t context = 0;
  int32_t tag = 0;
  uint32_t sequence = 0;
  uint64_t bytes = 0;
  /// When the call that started the operation began: MPI_Isend, or the blocking call itself.
  Time posted = 0;

  void fields(auto&& visit) {
    visit(kind, peer, group, context, tag, sequence, bytes, Instant{posted});
  }
};

/// Every side samples the transfers whose hash lies below its current threshold, which follows its
/// own rate. So whatever the busiest side keeps, the others keep too.
constexpr uint32_t sample_hash(uint32_t context, uint32_t sequence) {
  const uint32_t mixed = (sequence + context + 1) * 0x9E3779B1U;
  return (mixed ^ (mixed >> 15)) * 0x85EBCA6BU;
}

/// A sampled transfer, with the call (or polling loop) that completed it.
struct Transfer {
  static constexpr RecordType kType = RecordType::transfer;
  uint32_t thread = 0;
  uint32_t site = 0;
  Envelope envelope;
  /// The completing call began this long after `envelope.posted`, and took `duration`.
  Time delay = 0;
  Time duration = 0;
  /// Of NCCL's or Gloo's: an `ExchangeKind`. It then has no thread and no site, and its peer is a
  /// rank of its communicator.
  uint32_t exchange = 0;

  void fields(auto&& visit) {
    visit(thread, site);
    envelope.fields(visit);
    visit(Duration{duration}, Duration{delay}, exchange);
  }
};

}  // namespace lagline::format
