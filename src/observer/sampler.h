// Turns the addresses that the kernel has sampled into records.
#pragma once

#include <map>

#include "observer/code_map.h"
#include "observer/step_finder.h"

namespace lagline::observer {

/// The time between a thread's samples, or 0 for none. Later threads are sampled less often, which
/// bounds what a process with hundreds of them writes.
int64_t sample_period_ns(const format::Wishes& wishes, uint32_t thread);

class Sampler {
 public:
  Sampler(format::Live& live, format::Scribe& scribe)
      : live_(live), scribe_(scribe), code_(live, scribe) {}

  /// See CodeMap::begin_round().
  void begin_round(bool may_read, bool is_last);
  /// Adds a thread's samples between two times.
  void add(uint32_t thread, Time begin, Time end, std::span<const FoundSample> found);
  uint64_t samples() const { return samples_; }

 private:
  using Place = std::pair<uint32_t, uint64_t>;
  struct KnownSpot {
    uint32_t id = 0;
    /// Its module, and its function there.
    Place function;
  };
  /// Where the samples in some code stood, as far as marks have told.
  struct Habit {
    int64_t calls_over_gaps = 0;
    /// The latest of each kind: in a gap, and in a call.
    uint32_t sites[2] = {};
  };

  KnownSpot spot_at(uintptr_t address);
  void learn(Place code, Standing standing);
  Standing usual_standing(Place function, uint32_t thread) const;

  format::Live& live_;
  format::Scribe& scribe_;
  CodeMap code_;
  uint64_t samples_ = 0;
  std::map<Place, KnownSpot> spots_;
  /// By function, and by module with function 0.
  std::map<Place, Habit> habits_;
};

}  // namespace lagline::observer
