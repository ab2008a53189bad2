// Gives one process's samples the time that they stand for.
//
// A sample stands for its timer's period only roughly: a hypervisor merges ticks, and sleep is seen
// just ten times a second. So each thread's samples are scaled, a few hundred at a time, to the CPU
// time and the sleep that the scheduler has counted for it.
#pragma once

#include "analysis/domains/samples/stack_reader.h"
#include "analysis/model/sample_profile.h"

namespace lagline::analysis {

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

/// One thread's samples over a stretch, and what the scheduler counted meanwhile.
struct SampleBatch {
  std::vector<Sighting> sightings;
  double cpu_s = 0;
  double system_s = 0;
  double blocked_s = 0;
  double preempted_s = 0;
  double faults = 0;
  /// Each look's time in the kernel.
  std::vector<KeptSample> system;
  double witnessed_until_s = 0;
};

struct ScaledSamples {
  std::vector<Sighting> sightings;
  /// Between calls, with its share of the time without a core.
  double spinning_s = 0;
  double at_barriers_s = 0;
  /// Unsampled time in the kernel of a thread that does nothing but yield.
  double yielding_s = 0;
  /// Sleep that no sample stands for.
  double unmet_sleep_s = 0;
};

class SampleScaler {
 public:
  /// Both must outlive it.
  SampleScaler(const ProcessContext& process, CallTree& tree) : process_(process), tree_(tree) {}

  /// For each sample that is taken while its thread runs.
  void note_running(const Sighting& sighting);
  /// A run without stacks has no samples of sleep or of the kernel, and is not scaled.
  ScaledSamples scale(uint32_t thread, const SampleBatch& batch, bool has_stacks);
  /// The node for time that has no stack.
  uint32_t unknown_callers() { return tree_.add_child(0, tree_.add_remark(kUnknownCallers)); }

 private:
  struct Pauses {
    uint64_t samples = 0;
    uint64_t pausing = 0;
  };

  Pauses& pauses_of(const Sighting& sighting);
  bool spins(const Sighting& sighting);
  void limit_to_call(Sighting& sighting);
  void place_kernel_time(const SampleBatch& batch, double kernel_s, std::vector<Sighting>& scaled);

  const ProcessContext& process_;
  CallTree& tree_;
  /// By module and function.
  std::map<std::pair<uint32_t, uint64_t>, Pauses> pauses_;
  /// By site: the time of its calls that no sample of sleep has taken yet.
  std::vector<double> call_time_left_s_;
};

}  // namespace lagline::analysis
