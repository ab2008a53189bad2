// Turns the addresses that the kernel has sampled into records.
#pragma once

#include "recorder/code_map.h"
#include "recorder/thread_details.h"

namespace lagline::recorder {

/// The time between a thread's samples, or 0 for none. Later threads are sampled less often, which
/// bounds what a process with hundreds of them writes.
int64_t sample_period_ns(uint32_t thread);

/// For the helper thread. Usable from zeroed memory.
class Sampler {
 public:
  void begin_round(Recording& recording);
  /// Emits the thread's samples, if it has at least this many.
  void look_at(uint32_t thread, size_t fewest);
  uint64_t samples() const { return samples_; }

 private:
  uint32_t spot_at(uintptr_t address);

  Recording* recording_;
  uint64_t samples_;
  Time looked_at_[format::kMaxThreads];
  uint32_t spot_count_;
  IdIndex<16> spot_index_;
  format::Frame spots_[format::kMaxSpots + kMaxModules + 1];
  CodeMap code_;
};

}  // namespace lagline::recorder
