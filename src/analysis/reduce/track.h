// A lane, with what the search for incidents knows of it beyond its bins.
#pragma once

#include "analysis/reduce/footprints.h"
#include "analysis/reduce/itinerary.h"
#include "analysis/reduce/lane.h"
#include "analysis/reduce/pulses.h"

namespace lagline::analysis {

/// A class of computation on one lane, for comparison with its peers.
struct Level {
  uint64_t key = 0;
  uint64_t place = 0;
  float count = 0;
  float on_core_s = 0;
  float blocked_s = 0;
};

/// The time that a thread's samples show in one function, whose key is the same in every process.
struct FunctionTime {
  uint64_t function = 0;
  float time_s = 0;
};

/// For a while, one function took a good part of a thread's time whatever else the thread was
/// doing.
struct Intrusion {
  uint64_t function = 0;
  double start_s = 0;
  double end_s = 0;
  double time_s = 0;
};

/// A flag of the CPU was still clear at one second, and set at another.
struct FlagRaised {
  double clear_s = 0;
  double set_s = 0;
};

struct Track {
  Lane lane;
  uint32_t thread = 0;
  bool main = false;
  bool witnessed = false;
  /// Whether its classes of computation each have one count of instructions.
  bool counts_instructions = false;
  std::string affinity;
  /// Of its time between calls: what samples show in a wait loop.
  double spinning_share = 0;
  /// The speed probe's quiet level, or 0. Work takes the probe's slowdown to this power.
  double quiet_probe_ns = 0;
  double sensitivity = 1;
  /// For the causes that are counted in events, such as page faults: what one costs, if known.
  std::map<Cause, double> event_s;
  std::vector<FlagRaised> denormals;
  /// What only finer bins than the lane's showed. Their bin numbers mean nothing now.
  std::vector<Stretch> brief;
  std::vector<Level> levels;
  /// Its hottest functions, in the order of their keys.
  std::vector<FunctionTime> functions;
  std::vector<Intrusion> intrusions;
  Trail trail;
  Itinerary itinerary;
  /// Preemption that recurs. It is in the lane's `crowded_s`, not in its excess.
  std::optional<Pulses> noise;
  /// Set once ranks are known.
  const Rank* rank = nullptr;

  double cost_of_one_s(Cause cause) const {
    return event_s.contains(cause) ? event_s.at(cause) : 0;
  }
};

}  // namespace lagline::analysis
