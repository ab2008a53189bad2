// What samples and the CPU's counters add to a result: plain values.
#pragma once

#include <array>
#include <map>
#include <tuple>

#include "analysis/model/call_tree.h"

namespace lagline::analysis {

/// All times are summed over ranks and threads.
struct HotFunction {
  /// `function` is never empty; `line` is that of the most sampled address.
  Frame frame;
  /// Its own, without callees: between calls, on a core, outside the kernel, and not spinning.
  uint64_t samples = 0;
  double time_s = 0;
  RankSpread spread;
  /// With callees, running or asleep. Absent if the run has no stacks.
  std::optional<double> total_s = {};
};

/// A sample, or several in a row that one of them stands for.
struct KeptSample {
  float time_s = 0;
  float weight_s = 0;
  /// In the profile's tree.
  uint32_t node = 0;
  uint16_t thread = 0;
  /// The call that the thread was in or had last left, as an index into its rank's `calls`.
  uint16_t call = 0;
  bool in_call = false;
  /// Of `format::HitDetail::Flag`.
  uint8_t flags = 0;
  SampleState state = SampleState::running;
  /// The kind of waste that it is, from 1; and which part of that, as the kind numbers them.
  uint8_t waste : 5 = 0;
  uint8_t part : 3 = 0;
  /// Its kind only takes what no other has, and says nothing of whom its thread waits for.
  bool is_rest : 1 = false;
  /// It was taken between the first and the last operation of its process's GPU.
  bool feeds_gpu : 1 = false;
  /// That had nothing to do for a whole tick around it.
  bool is_wholly_idle : 1 = false;
  /// The share of its time for which that GPU waited for the host.
  float gpu_idle = 1;

  /// While its GPU is busy, a job does not wait for its host.
  double holding_s() const { return weight_s * gpu_idle; }
  /// It stands for time in the kernel of which nothing more is known.
  bool is_stackless() const { return state == SampleState::kernel && flags == 0 && waste == 0; }
};

struct SampledCall {
  std::string name;
  /// A `Site::key`.
  uint64_t site = 0;
  bool is_io = false;
};

/// What is known exactly of a thread.
struct SampledThread {
  double io_s = 0;
  /// Its time on a core or waiting for one, over its time on one.
  double wall_per_cpu = 1;
  /// Its sleep that no sample stands for.
  double unmet_sleep_s = 0;
};

/// What is known exactly of the time for which a process's GPU waited for it.
struct GpuIdleTime {
  /// Within its steps.
  double from_s = 0;
  double to_s = 0;
  std::vector<float> by_window_s;
  /// At any time: the part in which it copied from or to pageable memory.
  double pageable_s = 0;
};

/// For how long threads that were not watched were busy between two seconds.
struct UnwatchedSpan {
  float from_s = 0;
  float to_s = 0;
  float busy_s = 0;
};

/// The samples of one process.
struct RankSamples {
  int step = 0;
  /// Of a helper: the rank that started it, or -1.
  int rank = 0;
  /// The first is empty.
  std::vector<SampledCall> calls;
  /// In time order, and without the waiting of idle threads.
  std::vector<KeptSample> kept;
  /// Those that are not idle.
  std::map<uint32_t, SampledThread> threads;

  std::string host;
  int pid = 0;
  int parent_pid = 0;
  double start_s = 0;
  double end_s = 0;
  bool is_loader_worker = false;
  /// The installed Python packages in whose native code it was sampled after importing.
  std::vector<std::string> native_packages;
  double minor_faults = 0;
  double cpu_s = 0;
  std::vector<UnwatchedSpan> unwatched;
  /// The CPU time of the children that it waited for, and the first few times at which it did.
  double children_cpu_s = 0;
  std::vector<float> reaped_s;
  /// Its largest resident memory, and when it first had as much as it mostly had later.
  double peak_bytes = 0;
  double grown_s = 0;
  /// Its first thread's.
  std::string affinity;
  GpuIdleTime gpu_idle;

  SampledThread thread(uint32_t number) const {
    const auto found = threads.find(number);
    return found != threads.end() ? found->second : SampledThread{};
  }
};

/// A part of the sampled time: a phase, a library or a source line.
struct TimeShare {
  Frame frame;
  double time_s = 0;
  double share = 0;
  /// Of a phase: how often one rank ran it, if that is known.
  std::optional<double> runs = {};
};

struct SampleProfile {
  /// Most own time first, and then most total time.
  std::vector<HotFunction> functions;
  /// The own time of all functions, of which rare ones are not listed.
  double between_calls_s = 0;

  /// Otherwise it is an old run, whose samples are bare addresses, or one with no samples.
  bool has_stacks = false;
  CallTree tree;
  std::vector<RankSamples> ranks;
  /// The processes that are no ranks. They count in no table.
  CallTree helper_tree;
  std::vector<RankSamples> helpers;
  /// Without idle threads: all of the tree's time, that by `SampleState`, and that in cut stacks.
  double sampled_s = 0;
  std::array<double, kSampleStates> state_s = {};
  double cut_s = 0;
  double idle_s = 0;
  uint64_t samples = 0;
  uint64_t dropped = 0;
  /// Most time first. Phases do not overlap.
  std::vector<TimeShare> phases;
  std::vector<TimeShare> libraries;
  std::vector<TimeShare> lines;

  /// Each function's index while ranks are published: by its module, its name and, for interpreted
  /// code, its file.
  std::map<std::tuple<std::string, std::string, std::string>, size_t> index;
};

/// What the counters of --counters counted in one class of one rank.
struct ClassCounts {
  int rank = 0;
  /// Its `call` is "(other)" for the sum of the smallest classes.
  Where where;
  uint64_t count = 0;
  double time_s = 0;
  /// Of the call, or of the one that the computation leads to.
  uint64_t bytes = 0;
  /// By the counter's name. One that was never counted here is absent.
  std::map<std::string, double> values;
};

}  // namespace lagline::analysis
