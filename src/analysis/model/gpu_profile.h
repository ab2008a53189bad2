// Where the GPUs' time went: plain values.
#pragma once

#include <array>
#include <map>
#include <set>

#include "analysis/model/profile.h"

namespace lagline::analysis {

struct GpuSums {
  uint64_t count = 0;
  /// Includes an estimate for the `untimed` part of `count`, where one could be made.
  double time_s = 0;
  uint64_t bytes = 0;
  uint64_t untimed = 0;

  void add(const GpuSums& other) {
    count += other.count;
    time_s += other.time_s;
    bytes += other.bytes;
    untimed += other.untimed;
  }
  /// Absent if none was timed.
  std::optional<double> known_time_s() const {
    return count > 0 && untimed == count && time_s == 0 ? std::nullopt : std::optional(time_s);
  }
};

struct GpuStreamUse {
  uint32_t stream = 0;
  /// Only timed operations are known to be on a stream.
  GpuSums sums;
};

/// What the host was doing during part of a GPU's starved time.
struct GpuHostActivity {
  /// With `call` if it was in one, else with `after`.
  Where where;
  /// Estimated from `samples`.
  double time_s = 0;
  uint64_t samples = 0;
};
/// Fewer samples say where the host was, but not for how long.
inline constexpr uint64_t kLeastHostSamples = 5;

/// The quiet duration of a steady class of kernels, for comparison with other ranks.
struct GpuPace {
  /// The same for the same kernel and geometry in every process.
  uint64_t key = 0;
  float count = 0;
  float quiet_s = 0;
};

/// One rank's use of one GPU.
struct GpuUse {
  int rank = 0;
  int step = 0;
  int device = 0;
  std::string name;
  std::string uuid;
  unsigned sm = 0;
  /// From its first timed operation to its last. The next four add up to this.
  double span_s = 0;
  double busy_s = 0;
  /// Idle, with work submitted; idle, waiting for the host; and while kernels were only counted
  /// or CUPTI was handed over.
  double queued_s = 0;
  double starved_s = 0;
  double unseen_s = 0;
  /// Parts of the last two, as in `format::GpuSlice`.
  double stalled_s = 0;
  double skipped_s = 0;
  /// The part of `busy_s` with nothing but NCCL under way.
  double communication_s = 0;
  /// Its waiting for the host within the job's steps, if it has any.
  std::optional<double> starved_in_steps_s;
  GpuSums kernels;
  GpuSums copies;
  GpuSums memsets;
  std::optional<uint64_t> peak_memory_bytes;
  /// Most time first.
  std::vector<GpuStreamUse> streams;
  std::vector<GpuHostActivity> host_while_starved;
  std::vector<GpuPace> paces;
  /// The shares of NVML's readings that showed throttling, and another process.
  double throttled_share = 0;
  double shared_share = 0;
  /// How long the rank's own profiler had CUPTI. The sums lack what ran meanwhile.
  std::optional<double> handed_over_s;
  /// If counters were asked for: whether this rank read them, and which rank on this GPU did.
  bool counters_wanted = false;
  std::optional<int> counters_rank;
  double counted_s = 0;

  /// The time of which the shares are known, or can be estimated.
  double known_s() const { return span_s - unseen_s + skipped_s; }
  /// A part of the time that was seen, other than stalls, with its like in the skipped time.
  double with_skipped_s(double part_s) const {
    const double sample_s = span_s - unseen_s - stalled_s;
    return sample_s > 0 ? part_s * (1 + skipped_s / sample_s) : part_s;
  }
  double all_starved_s() const { return stalled_s + with_skipped_s(starved_s - stalled_s); }
};

/// A file as it was during the run.
struct GpuFile {
  uint64_t size_bytes = 0;
  int64_t modified_unix_s = 0;
};

/// Where a kernel's code came from.
struct GpuCode {
  std::string library;
  /// Such as "sm_90a", or "compute_75" for PTX.
  std::string arch;
  /// The driver had to compile it from PTX.
  bool jit = false;
};

struct KernelLine {
  Frame frame;
  double time_s = 0;
  /// PyTorch's autograd launched it, while the program stood at that line.
  bool is_backward = false;
};

/// One kernel, summed over ranks and geometries.
struct GpuKernel {
  std::string name;
  std::string short_name;
  std::string symbol;
  bool communication = false;
  std::vector<int> ranks;
  GpuSums sums;
  /// By the innermost range, region or Kokkos kernel around the launch.
  std::map<std::string, GpuSums> labels;
  /// The lines of Python that launched it, most time first.
  std::vector<KernelLine> lines;

  // Of the geometry that took most time.
  GpuSums heaviest;
  unsigned sm = 0;
  std::array<uint32_t, 3> grid = {};
  std::array<uint32_t, 3> block = {};
  Where launched_at;
  /// The files on that call's path, innermost first.
  std::vector<std::string> launched_through;
  std::optional<uint32_t> registers;
  uint32_t dynamic_shared_bytes = 0;
  std::optional<uint64_t> static_shared_bytes;
  /// For each thread: local arrays, spilled registers and stack.
  std::optional<uint64_t> local_bytes;
  std::optional<double> occupancy;
  std::string occupancy_limit;

  std::optional<GpuCode> code;
  /// Why `code` is absent.
  std::string code_unknown;
};

/// Kernels that were launched through the same lines of Python, outermost first.
struct LaunchPath {
  std::vector<Frame> path;
  double time_s = 0;
};

struct RankLaunches {
  int rank = 0;
  int step = 0;
  std::vector<LaunchPath> paths;
};

/// Time for which GPUs waited while their hosts stood at one line.
struct GpuIdleCharge {
  /// A kind of waste.
  std::string cause;
  Frame frame;
  double time_s = 0;
};

/// One rank's compiling of PTX.
struct GpuCompilation {
  int rank = 0;
  uint32_t count = 0;
  double time_s = 0;
};

/// The stretches in which one rank's own profiler had CUPTI.
struct GpuHandovers {
  int rank = 0;
  uint32_t count = 0;
  double time_s = 0;
  bool to_the_end = false;
};

struct GpuProfile {
  /// By rank.
  std::vector<GpuUse> devices;
  /// Most time first.
  std::vector<GpuKernel> kernels;
  /// Only until the ranks' waiting has been placed.
  std::vector<RankLaunches> launches;
  std::vector<GpuIdleCharge> idle;
  std::vector<GpuCompilation> compilations;
  bool jit_forced = false;
  /// Those that ended with no last flush, so that their last operations are missing.
  std::vector<int> unflushed_ranks;
  /// Those whose last flush got no answer.
  std::vector<int> stuck_ranks;
  /// With any of these, counts and times are lower bounds.
  std::vector<GpuHandovers> handovers;
  /// The files that the ranks had loaded.
  std::map<std::string, GpuFile> files;
  /// Indices into `kernels`, by symbol.
  std::map<std::string, size_t> kernel_index;
};

}  // namespace lagline::analysis
