// Lanes that share one piece of work and wait for each other: the ranks of a launch, or the
// threads of a process.
#pragma once

#include "analysis/base/axis.h"
#include "analysis/reduce/track.h"

namespace lagline::analysis {

/// What the machine, or an incident, took of a lane's work in one bin.
struct Taken {
  /// Of the time for which the lane was not preempted.
  float share = 0;
  /// An incident has this bin's losses in its cost already.
  bool is_claimed = false;
};

struct Worker {
  const Track* track = nullptr;
  /// Its rank, or among threads its number.
  int id = 0;
  /// A master that only hands the work out has no share in it.
  bool has_share = true;
  /// For each of its lane's bins.
  std::vector<Taken> taken;

  const Itinerary& itinerary() const { return track->itinerary; }
  Taken taken_at(double time_s) const {
    const Lane& lane = track->lane;
    return taken.empty() ? Taken{} : taken[lane.axis().cell_at(time_s)];
  }
};

struct Workers {
  /// Whom they wait for. Waiting for anybody else is part of a worker's own work.
  enum class Kind : uint8_t { ranks, threads, processes };

  Kind kind = Kind::ranks;
  /// In the order of their ids.
  std::vector<Worker> all;
  /// From when the first began to work until the last had finished.
  double from_s = 0;
  double until_s = 0;

  /// Places that are the same code, each with the one that stands for them.
  std::unordered_map<uint64_t, uint64_t> aliases;

  uint64_t code_at(uint64_t place) const {
    const auto alias = aliases.find(place);
    return alias != aliases.end() ? alias->second : place;
  }
  double span_s() const { return until_s - from_s; }
  bool is_waiting(Awaits awaits) const {
    if (kind == Kind::processes) return awaits != Awaits::nobody;
    return awaits == (kind == Kind::ranks ? Awaits::ranks : Awaits::threads);
  }
};

/// Finds their span, and who has a share in the work. Fewer than two give no workers.
Workers gather_workers(Workers::Kind kind, const std::vector<const Track*>& tracks,
                       const Places& places);

}  // namespace lagline::analysis
