// The critical path: at each moment, the one worker that held the job up.
#pragma once

#include "analysis/diagnose/even_work.h"

namespace lagline::analysis {

/// The path at one tick, or without snapshots in one piece of code during one window.
struct PathPoint {
  double time_s = 0;
  /// The time that it stands for, and the part of that which the machine or an incident took.
  float length_s = 0;
  float taken_s = 0;
  /// The part of `taken_s` off the core.
  float preempted_s = 0;
  uint32_t worker = 0;
  /// It is in a call that waits, but for nobody: the data is on its way.
  bool is_transfer = false;
  /// That data goes to a file, or comes from one.
  bool is_io = false;
  uint64_t place = 0;

  /// The fragment that the worker is in, without what was taken of it.
  float duration_s = 0;
  float asleep_s = 0;
  double start_s = 0;
  double end_s = 0;
  EvenWork::Expected expected;
  /// With even work it would have ended by now, and even with its worker's surplus.
  bool is_overdue = false;
  bool is_late = false;
  /// It is far beyond its code's usual duration, and holds others up for as long.
  bool has_stalled = false;
  float usual_s = 0;

  /// The share of the workers that wait meanwhile, and the call in which one of them does.
  float waiting = 0;
  uint64_t waited_in = 0;
  /// In that call all wait for all.
  bool meets_all = false;

  double net_s() const { return length_s - taken_s; }
  /// The fragments that it stands for.
  double fragments() const { return ratio(net_s(), duration_s); }
};

struct Path {
  /// It follows snapshots. Otherwise it only takes the worker that is lastingly busiest.
  bool is_followed = false;
  std::vector<PathPoint> points;
};

Path find_path(const Workers& workers, const EvenWork& even);

}  // namespace lagline::analysis
