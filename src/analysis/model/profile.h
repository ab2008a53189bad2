// Where the time went: plain values. Times are seconds, and ranks are world ranks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/records.h"

namespace lagline::analysis {

using format::Domain;
using format::Role;

struct Frame {
  /// Empty if unknown; so is `file`.
  std::string function;
  std::string file;
  uint32_t line = 0;
  /// The file name of the executable or library, and the return address within it. Functions that
  /// were inlined at one address share them.
  std::string module;
  uint64_t offset = 0;

  /// The function, or else module+offset.
  std::string name() const;
};

/// A place in the program. What is unknown is empty or 0. All text is the program's: any bytes.
struct Where {
  /// Or module+offset, if the code has no name.
  std::string function;
  std::string file;
  uint32_t line = 0;
  /// The innermost region or kernel.
  std::string label;
  /// The call in which the time was spent, or for computation the calls on either side of it.
  std::string call;
  std::string after;
  std::string before;
  /// Innermost first. Only the places of incidents and findings have one.
  std::vector<Frame> stack = {};
};

/// A call that a thread has not left.
struct OpenCall {
  std::string name;
  Domain domain = Domain::mpi;
  Role role = Role::local;
  double since_s = 0;
  /// The ranks that it waits for, as far as they are known.
  std::vector<int> awaited;
  Where where;
};

/// Seconds of one thread, by what it was doing. The parts add up.
struct TimeSplit {
  double compute_s = 0;
  /// Between calls, like `compute_s`.
  double asleep_s = 0;
  /// In MPI, NCCL and Gloo or waiting for them, without `setup_s`.
  double communication_s = 0;
  /// Waiting for other threads or for a GPU.
  double sync_s = 0;
  double io_s = 0;
  /// In MPI_Init, MPI_Finalize and the like.
  double setup_s = 0;
  /// In CUDA calls that do not wait for the GPU's work: launches, allocations, module loads.
  double gpu_calls_s = 0;

  double in_calls_s() const { return communication_s + sync_s + io_s + setup_s + gpu_calls_s; }
  double total_s() const { return compute_s + asleep_s + in_calls_s(); }
};

struct Rank {
  int rank = 0;
  /// Which launch of the job it belongs to, from 0: a script may call mpirun twice.
  int step = 0;
  std::string host;
  int pid = 0;
  std::string executable;
  double start_s = 0;
  double wall_s = 0;
  /// Such as "exit 0", "signal 9 (SIGKILL)", "MPI_Abort 3" or "running".
  std::string ended;
  bool ended_normally = false;
  bool running = false;
  std::optional<OpenCall> stopped_in;
  /// For a rank that did not end normally and is in no call: its last one.
  std::string last_call;
  double last_call_s = 0;
  std::optional<int64_t> peak_rss_bytes;
  /// Of its main thread.
  TimeSplit time;
  /// What the witnesses saw of its main thread over the whole run.
  std::optional<double> preempted_s;
  std::optional<double> mean_probe_ns;
  /// Its file, as an index into `format::Run::process_files`.
  size_t file = 0;
  /// Add this to an instant in that file to get nanoseconds from the run's start.
  int64_t to_run_ns = 0;
  /// For a Python rank that did not end normally and is in no call: its main thread's last sample.
  std::optional<Where> last_place;
  /// The CPU's flags show that it made denormal numbers, and computed with them.
  bool had_denormals = false;

  /// It runs here, or on another host and its end has not been written.
  bool is_unended() const { return running || ended == "unknown"; }
};

struct Call {
  int rank = 0;
  Domain domain = Domain::mpi;
  Role role = Role::local;
  std::string name;
  uint64_t count = 0;
  /// For a region or kernel, with all that lies within it.
  double time_s = 0;
  uint64_t bytes = 0;
  /// Calls that were only counted. `time_s` holds an estimate for them, if there is one.
  uint64_t untimed = 0;

  bool has_time() const { return untimed < count || untimed == 0 || time_s > 0; }
  void add(const Call& other) {
    count += other.count;
    time_s += other.time_s;
    bytes += other.bytes;
    untimed += other.untimed;
  }
};

struct Message {
  int from = 0;
  int to = 0;
  uint64_t count = 0;
  uint64_t bytes = 0;
};

/// The fragments of a vertex or an edge, summed over ranks.
struct Fragments {
  uint64_t count = 0;
  double time_s = 0;
  /// The part of `time_s` for which the thread was preempted, and that in trusted classes.
  double preempted_s = 0;
  double trusted_s = 0;
  /// Weighted sums over the sampled durations, which give their spread.
  double sampled = 0;
  double sampled_s = 0;
  double sampled_s2 = 0;
  /// The part of `count` whose time is an estimate.
  uint64_t untimed = 0;

  void add(const Fragments& other);
  /// The standard deviation of a fragment's duration. Absent if too few were sampled to tell.
  std::optional<double> deviation_s() const;
  /// The same, over the mean.
  std::optional<double> relative_deviation() const;
};

/// How a vertex's or an edge's time is shared among the ranks that have it.
struct RankSpread {
  int ranks = 0;
  int max_rank = 0;
  double max_s = 0;
};

/// A vertex: a call, or a region's boundary, at one call path.
struct Site {
  Domain domain = Domain::mpi;
  Role role = Role::local;
  std::string name;
  /// Innermost first.
  std::vector<Frame> path;
  Fragments calls;
  uint64_t bytes = 0;
  RankSpread spread;
  /// The same in every process; see `site_key`.
  uint64_t key = 0;
};

/// The code that makes a site's calls. Empty if the site has no path.
Where place_of_call(const Site& site);

/// The computation between two sites.
struct Edge {
  /// Indices into `Result::sites`.
  size_t from = 0;
  size_t to = 0;
  Where where;
  Fragments gaps;
  RankSpread spread;
  /// The function that holds most of its samples. Empty if none does.
  std::string mostly_in = {};
};

struct Thread {
  int rank = 0;
  uint32_t thread = 0;
  int tid = 0;
  std::string name;
  std::string affinity;
  uint64_t calls = 0;
  TimeSplit time;
  std::optional<double> preempted_s;
  std::optional<double> blocked_s;
  /// The part of `time.sync_s` that samples show in a wait loop between calls.
  double spinning_s = 0;
  int step = 0;
  /// On its process's own clock.
  double start_s = 0;

  bool is_busy(double wall_s) const { return time.compute_s >= 0.02 * wall_s; }
};

struct Counter {
  int rank = 0;
  /// Absent for the CPU.
  std::optional<int> device;
  std::string name;
  double value = 0;
};

struct Source {
  std::string name;
  bool active = false;
  std::string reason;
};

/// The reason of a domain that the program did not use.
inline constexpr std::string_view kNoCallSeen = "no call in this domain was seen";

/// The POP metrics.
struct Efficiency {
  double parallel = 0;
  double load_balance = 0;
  double communication = 0;
};

}  // namespace lagline::analysis
