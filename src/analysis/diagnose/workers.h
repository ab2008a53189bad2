// Lanes that share one piece of work and wait for each other: the ranks of a launch, or the
// threads of a process.
#pragma once

#include <memory>

#include "analysis/base/axis.h"
#include "analysis/job/step.h"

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
  /// Of a rank: its team's other threads and its GPUs, which do their part while it waits.
  std::vector<const Track*> helpers;
  /// In place of its track's: a rank's rounds, or its itinerary with each wait for its team as part
  /// of the code before.
  std::shared_ptr<const Itinerary> of_rank;

  const Itinerary& itinerary() const { return of_rank ? *of_rank : track->itinerary; }
  Taken taken_at(double time_s) const {
    const Lane& lane = track->lane;
    return taken.empty() ? Taken{} : taken[lane.axis().cell_at(time_s)];
  }
};

struct Workers {
  /// A rank's waiting for its threads or its GPU is part of its own work.
  enum class Kind : uint8_t { ranks, threads, processes };

  Kind kind = Kind::ranks;
  /// They are ranks that meet over NCCL or Gloo, and their steps are rounds.
  bool by_rounds = false;
  /// In the order of their ids.
  std::vector<Worker> all;
  /// From when the first began to work until the last had finished.
  double from_s = 0;
  double until_s = 0;
  /// Of a launch's ranks: as in `Step`.
  Axis bins;
  std::span<const float> untimed_wait_s;

  /// Places that are the same code, each with the one that stands for them.
  std::unordered_map<uint64_t, uint64_t> aliases;

  uint64_t code_at(uint64_t place) const {
    const auto alias = aliases.find(place);
    return alias != aliases.end() ? alias->second : place;
  }
  size_t sharers() const { return std::ranges::count_if(all, &Worker::has_share); }
  double span_s() const { return until_s - from_s; }
  bool is_waiting(Awaits awaits) const {
    return kind == Kind::ranks ? awaits == Awaits::ranks : awaits != Awaits::nobody;
  }
};

// Fewer than two give no workers.

/// A launch's ranks, or the threads of its only process.
Workers workers_of(const Step& step);
/// The threads that meet at barriers for most of the process's life. Others need not share any
/// work.
Workers team_of(const Process& process, const Places& places);

}  // namespace lagline::analysis
