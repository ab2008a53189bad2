// Reduces one process's samples, in bounded memory.
//
// A sample stands for its timer's period only roughly: a hypervisor merges ticks, and sleep is seen
// just ten times a second. So each thread's samples are scaled, a few hundred at a time, to the CPU
// time and the sleep that the scheduler has counted for it.
#pragma once

#include <set>

#include "analysis/domains/python/python_tally.h"
#include "analysis/domains/samples/stack_reader.h"
#include "analysis/model/sample_profile.h"
#include "format/timeline_records.h"

namespace lagline::analysis {

/// What is left of one process.
struct ProcessSamples {
  std::vector<HotFunction> functions;
  double between_calls_s = 0;
  bool has_stacks = false;
  uint64_t samples = 0;
  uint64_t dropped = 0;
  CallTree tree;
  RankSamples rank;
  PythonProfile python;
};

class SampleReader {
 public:
  /// `process` must outlive it.
  explicit SampleReader(ProcessContext& process);

  /// Passes over the records that are not its own.
  void read(const format::RawRecord& record);
  ProcessSamples finish();

 private:
  struct Sighting {
    KeptSample sample;
    uint32_t spot = 0;
    uint32_t site = 0;
    /// For a worker: where its piece of work begins.
    uint32_t work = 0;
    SampleState state = SampleState::running;
    bool in_kernel = false;
    /// Not within a call such as MPI's, which counts whole, however it waits.
    bool may_spin = true;
    bool is_at_barrier = false;
    WasteMarks waste_marks = {};

    bool is_fault_sample() const { return in_kernel && sample.weight_s == 0; }
    bool has(uint8_t flag) const { return (sample.flags & flag) != 0; }
  };
  struct ThreadTally {
    /// Since the last scaling.
    std::vector<Sighting> unscaled;
    double cpu_s = 0;
    double system_s = 0;
    double blocked_s = 0;
    double preempted_s = 0;
    double faults = 0;
    /// Each look's time in the kernel.
    std::vector<KeptSample> system;
    double witnessed_until_s = 0;

    double all_cpu_s = 0;
    double all_preempted_s = 0;
    double working_s = 0;
    /// Between calls, with its share of the time without a core.
    double spinning_s = 0;
    double at_barriers_s = 0;
    /// By node. It is held back until it is known whether the thread does anything else.
    std::unordered_map<uint32_t, double> waiting_s;
    /// The time of its samples since the last that was kept.
    double unkept_s = 0;
  };
  struct SpotTally {
    uint64_t samples = 0;
    double time_s = 0;
  };
  struct Pauses {
    uint64_t samples = 0;
    uint64_t pausing = 0;
  };

  void read_running(const format::Samples& record);
  void read_system(const format::SystemSamples& record);
  void read_witness(const format::Witness& witness);
  void read_unwatched(const format::UnwatchedWork& work);
  void see(uint32_t thread, double time_s, double weight_s, format::Doing doing,
           const format::Hit& hit, const format::HitDetail& detail);
  uint16_t call_of(uint32_t site);
  void limit_to_call(Sighting& sighting);
  void scale(uint32_t number, ThreadTally& thread);
  void place_kernel_time(ThreadTally& thread, double kernel_s, bool yields);
  void describe_process();
  void note_gpu_idleness();
  bool spins(const Sighting& sighting);
  void count(Sighting sighting, ThreadTally& thread);
  void keep(KeptSample sample, ThreadTally& thread);
  void settle_waiting(uint32_t number, const ThreadTally& thread);
  void name_functions();

  ProcessContext& process_;
  ProcessSamples result_;
  StackReader stacks_;
  PythonTally python_;
  std::map<uint32_t, ThreadTally> threads_;
  std::map<uint32_t, SpotTally> spots_;
  /// By module and function.
  std::map<std::pair<uint32_t, uint64_t>, Pauses> pauses_;
  std::unordered_map<uint32_t, uint16_t> site_calls_;
  /// By site: the time of its calls that no sample of sleep has taken yet.
  std::vector<double> call_time_left_s_;
  /// The first changes of its resident memory: when, and to what.
  std::vector<std::pair<float, float>> resident_;
  /// Those in which a sample fell outside any import.
  std::set<uint32_t> used_modules_;
  size_t most_kept_;
  /// Once there were too many: the least time that a kept one stands for.
  double least_kept_s_ = 0;
};

}  // namespace lagline::analysis
