// Two call trees laid over each other, in seconds of wall time.
#pragma once

#include "analysis/model/result.h"

namespace lagline::analysis {

/// Code without a name is known as module+offset, and only the module outlasts a rebuild.
std::string lasting_name(const std::string& function);

/// By node of the sampled tree: the part of a rank's wall time that went to stacks which end there,
/// as a mean over ranks. That is the main thread's time. Where it waits for other threads, their
/// work stands in for it. Empty for a run without stacks.
std::vector<double> wall_seconds_by_node(const Result& result);

/// Functions are matched by their names and their callers' names.
struct TreeChange {
  FrameKind kind = FrameKind::code;
  /// With all below it.
  double before_s = 0;
  double after_s = 0;
  std::map<std::string, TreeChange> children;

  double change_s() const { return after_s - before_s; }
  /// Adds `weight` times a run's tree to one side.
  void add(const Result& result, double TreeChange::*side, double weight);
  /// The same for another's `after_s`.
  void add(const TreeChange& other, double TreeChange::*side, double weight);
};

struct ChangedPath {
  /// Outermost first.
  std::vector<std::string> frames;
  /// It ends in an intercepted call, or in sleep or spinning.
  bool is_waiting = false;
  double before_s = 0;
  double after_s = 0;

  double change_s() const { return after_s - before_s; }
};

/// The places that hold the change: each is as deep as most of its change can be followed, and none
/// lies within another. Largest first.
std::vector<ChangedPath> changed_paths(const TreeChange& root, double least_s);

}  // namespace lagline::analysis
