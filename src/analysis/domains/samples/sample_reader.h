// Reduces one process's samples, in bounded memory.
#pragma once

#include <set>

#include "analysis/domains/python/python_tally.h"
#include "analysis/domains/samples/sample_scaler.h"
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
  struct ThreadTally {
    /// Since the last scaling.
    SampleBatch unscaled;
    double all_cpu_s = 0;
    double all_preempted_s = 0;
    double working_s = 0;
    /// Between calls, with its share of the time without a core.
    double spinning_s = 0;
    double at_barriers_s = 0;
    double unmet_sleep_s = 0;
    /// By node. It is held back until it is known whether the thread does anything else.
    std::unordered_map<uint32_t, double> waiting_s;
    /// The time of its samples since the last that was kept.
    double unkept_s = 0;
  };
  struct SpotTally {
    uint64_t samples = 0;
    double time_s = 0;
  };

  void read_running(const format::Samples& record);
  void read_system(const format::SystemSamples& record);
  void read_witness(const format::Witness& witness);
  void read_unwatched(const format::UnwatchedWork& work);
  void add_unwatched(double from_s, double to_s, double busy_s);
  void see(uint32_t thread, double time_s, double weight_s, format::Doing doing,
           const format::Hit& hit, const format::HitDetail& detail);
  uint16_t call_of(uint32_t site);
  void scale(uint32_t number, ThreadTally& thread);
  void describe_process();
  void note_gpu_idleness();
  void count(Sighting sighting, ThreadTally& thread);
  void keep(KeptSample sample, ThreadTally& thread);
  void settle_waiting(uint32_t number, const ThreadTally& thread);
  void name_functions();

  ProcessContext& process_;
  ProcessSamples result_;
  StackReader stacks_;
  PythonTally python_;
  SampleScaler scaler_;
  std::map<uint32_t, ThreadTally> threads_;
  std::map<uint32_t, SpotTally> spots_;
  std::unordered_map<uint32_t, uint16_t> site_calls_;
  /// The first changes of its resident memory: when, and to what.
  std::vector<std::pair<float, float>> resident_;
  /// Those in which a sample fell outside any import.
  std::set<uint32_t> used_modules_;
  size_t most_kept_;
  /// Once there were too many: the least time that a kept one stands for.
  double least_kept_s_ = 0;
};

}  // namespace lagline::analysis
