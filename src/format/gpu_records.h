// The records of a process's GPUs. A device is a CUDA ordinal, as the process sees it. Times are
// the device's own, moved to the recording clock.
#pragma once

#include "format/records.h"

namespace lagline::format {

inline constexpr uint32_t kMaxGpuDevices = 32;
inline constexpr uint32_t kMaxGpuClasses = 16384;

// ---- The catalog. A later record with the same key replaces an earlier. ----

struct GpuDevice {
  static constexpr auto kType = RecordType{40};
  uint32_t device = 0;
  std::string_view name;
  /// The same in every process that uses this GPU.
  std::string_view uuid;
  /// Ten times the major compute capability plus the minor.
  uint32_t sm = 0;
  uint32_t multiprocessors = 0;
  uint64_t memory_bytes = 0;

  void fields(auto&& visit) { visit(device, name, uuid, sm, multiprocessors, memory_bytes); }
};

enum class GpuWork : uint8_t {
  kernel,
  copy,
  memset,
  /// A kernel of NCCL's: it moves data and waits for other ranks.
  communication,
};

struct GpuExtent {
  uint32_t x = 0;
  uint32_t y = 0;
  uint32_t z = 0;

  bool operator==(const GpuExtent&) const = default;
  void fields(auto&& visit) { visit(x, y, z); }
};

/// Operations that do the same work: one kernel at one geometry, or one kind of copy in one size
/// bucket. Once the table is half full, new classes have neither geometry nor size.
struct GpuClass {
  static constexpr auto kType = RecordType{41};
  uint32_t id = 0;
  uint32_t device = 0;
  GpuWork work = GpuWork::kernel;
  /// A kernel's name is its symbol, still mangled.
  uint32_t name = 0;
  /// size_bucket() of a copy's or a memset's bytes.
  uint32_t size = 0;
  GpuExtent grid;
  GpuExtent block;
  uint32_t dynamic_shared_bytes = 0;
  /// The call that first submitted it, or 0.
  uint32_t site = 0;
  /// 0 until a launch has been timed; the next two are then unknown as well.
  uint32_t registers = 0;
  uint32_t static_shared_bytes = 0;
  uint32_t local_bytes = 0;

  void fields(auto&& visit) {
    visit(id, device, work, name, size, grid, block, dynamic_shared_bytes, site, registers,
          static_shared_bytes, local_bytes);
  }
};

/// The exact sums of a class's operations that were submitted within one region.
struct GpuTotal {
  static constexpr auto kType = RecordType{42};
  uint32_t gpu_class = 0;
  uint32_t region = 0;
  uint64_t count = 0;
  Time time = 0;
  uint64_t bytes = 0;
  /// The part of `count` that `time` does not cover.
  uint64_t untimed = 0;

  void fields(auto&& visit) { visit(gpu_class, region, count, Duration{time}, bytes, untimed); }
};

/// A stream's timed operations. Stream 0 stands for all that found no room in the table.
struct GpuStream {
  static constexpr auto kType = RecordType{43};
  uint32_t device = 0;
  uint32_t stream = 0;
  uint64_t count = 0;
  Time time = 0;
  uint64_t bytes = 0;

  void fields(auto&& visit) { visit(device, stream, count, Duration{time}, bytes); }
};

/// How often a thread was seen at one place while the device waited for that thread's next launch.
struct GpuIdleHost {
  static constexpr auto kType = RecordType{44};
  uint32_t device = 0;
  /// The call that it was in or, if it was computing, its last one.
  uint32_t site = 0;
  bool in_call = false;
  uint32_t region = 0;
  uint64_t samples = 0;

  void fields(auto&& visit) { visit(device, site, in_call, region, samples); }
};

/// A file that was loaded when a new kernel first ran, and may hold its code.
struct GpuLibrary {
  static constexpr auto kType = RecordType{45};
  std::string_view path;
  uint64_t size_bytes = 0;
  int64_t modified_unix_s = 0;

  void fields(auto&& visit) { visit(path, size_bytes, modified_unix_s); }
};

/// What holds for all of a process's devices.
struct GpuProcess {
  static constexpr auto kType = RecordType{46};
  /// All that CUPTI held has been written. Otherwise the last moments are missing.
  bool flushed = false;
  /// The driver's compiling of PTX, and the results that it took from its cache instead.
  uint32_t jit_compilations = 0;
  Time jit_time = 0;
  uint32_t jit_cache_loads = 0;
  /// CUDA_FORCE_PTX_JIT was set.
  bool jit_forced = false;
  /// It is not `flushed` because the driver did not answer at exit.
  bool stuck = false;
  /// How often the program's own profiler took CUPTI. Nothing of CUDA is recorded while it has it.
  uint32_t handovers = 0;
  /// The length of those that have ended.
  Time handed_over_time = 0;
  /// The last one has not ended, and began at `last_handover`.
  bool handed_over = false;
  Time last_handover = 0;

  void fields(auto&& visit) {
    visit(flushed, jit_compilations, Duration{jit_time}, jit_cache_loads, jit_forced, stuck,
          handovers, Duration{handed_over_time}, handed_over, Instant{last_handover});
  }
};

/// This process was asked for a device's counters. Their values are `Counter` records.
struct GpuCounting {
  static constexpr auto kType = RecordType{47};
  uint32_t device = 0;
  /// Otherwise another process of the run had taken them.
  bool owner = false;
  /// How many stretches were counted, and their length in all.
  uint32_t intervals = 0;
  Time time = 0;

  void fields(auto&& visit) { visit(device, owner, intervals, Duration{time}); }
};

/// A line of Python on the way to a launch: a node of a tree, whose caller has a lower id. Only the
/// program's own frames are kept, or else the innermost.
struct GpuLine {
  static constexpr auto kType = RecordType{48};
  uint32_t id = 0;
  uint32_t caller = 0;
  /// The text is the program's: any bytes.
  std::string_view function;
  std::string_view file;
  uint32_t line = 0;

  void fields(auto&& visit) { visit(id, caller, function, file, line); }
};

/// Stands for the line of what PyTorch's autograd threads launch. They run no Python.
inline constexpr uint32_t kBackwardLine = UINT16_MAX;

/// The time of the operations with one name that one line launched, estimated from a sample.
struct GpuLineTotal {
  static constexpr auto kType = RecordType{49};
  uint32_t name = 0;
  /// 0 for another thread's launches.
  uint32_t line = 0;
  Time time = 0;

  void fields(auto&& visit) { visit(name, line, Duration{time}); }
};

// ---- The timeline ----

/// The operations that a device began in a stretch of about kSliceNs. A device's slices follow each
/// other with no hole, and busy, queued, starved and unseen add up to their length. Its rows follow
/// it directly.
struct GpuSlice {
  static constexpr auto kType = RecordType{50};
  uint32_t device = 0;
  Time begin = 0;
  Time end = 0;
  /// At least one of this process's operations was under way.
  Time busy = 0;
  /// None was, though the next had been submitted.
  Time queued = 0;
  /// None was, and the host had yet to submit the next.
  Time starved = 0;
  /// Kernels were only being counted, or CUPTI was handed over.
  Time unseen = 0;
  /// The part of `busy` with nothing but communication under way.
  Time communication = 0;
  /// The part of `starved` in waits of kTickNs or more, none of which is missed.
  Time stalled = 0;
  /// The part of `unseen` with fast launches that were only counted. It was like the time that was
  /// seen, without the stalls.
  Time skipped = 0;

  void fields(auto&& visit) {
    visit(device, Instant{begin}, Instant{end}, Duration{busy}, Duration{queued}, Duration{starved},
          Duration{unseen}, Duration{communication}, Duration{stalled}, Duration{skipped});
  }
};

/// A class's timed operations in the slice. The classes that took most time have a row each, and
/// the rest share one with class 0.
struct GpuSliceRow {
  static constexpr auto kType = RecordType{51};
  uint32_t gpu_class = 0;
  uint64_t count = 0;
  Time time = 0;
  /// The slice's `queued` time that came directly before these operations.
  Time queued = 0;
  uint64_t bytes = 0;

  void fields(auto&& visit) { visit(gpu_class, count, Duration{time}, Duration{queued}, bytes); }
};

/// When a device waited for its host, more finely than its slices tell: stretches of about a tick,
/// and longer ones that are all alike. A copy from or to pageable memory goes at the host's pace,
/// and counts as waiting here.
struct GpuIdle {
  static constexpr auto kType = RecordType{54};
  static constexpr uint8_t kWhole = 20;
  /// Its launches were only counted, as in `GpuSlice::skipped`.
  static constexpr uint8_t kSkipped = 126;
  /// Nothing is known of it.
  static constexpr uint8_t kUnseen = 127;

  struct Stretch {
    Time length = 0;
    /// Out of `kWhole`, or `kSkipped` or `kUnseen`.
    uint8_t idle = 0;

    void fields(auto&& visit) { visit(Duration{length}, idle); }
  };

  uint32_t device = 0;
  Time begin = 0;
  /// The part of their idle time that is such copies.
  Time pageable = 0;
  List<Stretch, 128> stretches;

  void fields(auto&& visit) { visit(device, Instant{begin}, Duration{pageable}, stretches); }
};

/// NVML's reasons for a lowered clock that mean trouble, rather than idleness or a setting.
enum GpuThrottle : uint32_t {
  kPowerCap = 0x4,
  kHardwareSlowdown = 0x8,
  kSoftwareThermal = 0x20,
  kHardwareThermal = 0x40,
  kPowerBrake = 0x80,
  kAnyThrottle = kPowerCap | kHardwareSlowdown | kSoftwareThermal | kHardwareThermal | kPowerBrake,
};

inline constexpr int32_t kNotMeasured = -1;

/// What NVML said of a device at one moment; about ten a second.
struct GpuWitness {
  static constexpr auto kType = RecordType{52};
  uint32_t device = 0;
  Time time = 0;
  int32_t clock_mhz = kNotMeasured;
  /// `GpuThrottle` bits.
  uint32_t throttle = 0;
  /// This process's share of the device's memory.
  uint64_t used_bytes = 0;
  /// Other processes that have a context on the device.
  int32_t neighbours = kNotMeasured;
  /// How much of the time they used it lately. The driver's figure lags by up to a second.
  int32_t neighbour_percent = kNotMeasured;
  /// The busiest of them, if known, or else the newest.
  int32_t neighbour_pid = 0;
  std::string_view neighbour;

  void fields(auto&& visit) {
    visit(device, Instant{time}, clock_mhz, throttle, used_bytes, neighbours, neighbour_percent,
          neighbour_pid, neighbour);
  }
};

/// One operation, kept with --trace. They come nearly in the order of their beginning.
struct GpuEvent {
  static constexpr auto kType = RecordType{53};
  uint32_t gpu_class = 0;
  uint32_t stream = 0;
  Time begin = 0;
  Time duration = 0;
  /// From the start of the call that submitted it to `begin`; 0 if that call was not seen.
  Time latency = 0;
  uint32_t region = 0;
  uint64_t bytes = 0;

  void fields(auto&& visit) {
    visit(gpu_class, stream, Instant{begin}, Duration{duration}, Duration{latency}, region, bytes);
  }
};

}  // namespace lagline::format
