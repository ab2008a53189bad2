// One look at a group of workers: even work, the critical path, and whom they waited for.
#pragma once

#include "analysis/diagnose/cost.h"
#include "analysis/diagnose/delays.h"

namespace lagline::analysis {

/// Its parts refer to each other, so it stays where it is made.
struct Reckoning {
  /// The losses of the episodes are set aside. A delay is told of from `least_s` up.
  Reckoning(Workers group, const std::vector<Episode>& set_aside, double least_s);
  Reckoning(const Reckoning&) = delete;
  Reckoning& operator=(const Reckoning&) = delete;

  const Workers workers;
  const EvenWork even;
  const Path path;
  const Waiting waiting;
};

}  // namespace lagline::analysis
