// Charges the workers' waiting to the code that they waited for, and says what a fix would gain.
#pragma once

#include "analysis/diagnose/path.h"

namespace lagline::analysis {

/// Time that the critical path spent in some code, beyond what even work would take.
struct Delay {
  enum class Kind : uint8_t {
    imbalance,   ///< The same workers are late each time.
    stalls,      ///< Workers are late in turn, now and then, by far more than the code varies.
    scatter,     ///< Workers are late in turn because the code's time varies.
    dependency,  ///< Nobody is late: even work would be waited for too.
  };

  Kind kind = Kind::imbalance;
  /// Indices of workers, the latest first.
  std::vector<size_t> workers;
  /// The code with most of it, how many places have a part, and where the others wait.
  uint64_t place = 0;
  size_t places = 1;
  uint64_t waited_in = 0;
  /// Absent if it holds all along.
  std::optional<Windows> stretch;

  /// What the job gains if the work is shared evenly, and if the extra work is taken out.
  double shared_s = 0;
  double removed_s = 0;
  /// One of those two: whichever is the natural fix.
  double lost_s = 0;
  /// If these workers spent no time at all in this code.
  double at_most_s = 0;
  /// `shared_s`, by window.
  std::vector<double> by_window;

  /// In `place`, on the path: a mean fragment, and what it would take with even work.
  double fragment_s = 0;
  double even_fragment_s = 0;
  /// The stalls on the path, their time beyond the usual, and the part of that asleep.
  double stalls = 0;
  double stalled_s = 0;
  double stalled_asleep_s = 0;
  double usual_s = 0;
  /// If most of the waiting is for stalls: those, with their workers in place of ranks.
  std::vector<Moment> moments;

  /// The same with a share of its gains.
  Delay scaled(double share) const {
    Delay part = *this;
    for (double* gain_s : {&part.shared_s, &part.removed_s, &part.lost_s, &part.at_most_s}) {
      *gain_s *= share;
    }
    return part;
  }
};

/// The workers' mean waiting, in parts.
struct Waiting {
  /// Largest first.
  std::vector<Delay> delays;
  /// On the path in calls that waited for nobody.
  double transfer_s = 0;
  /// The part of that in collective I/O.
  double io_s = 0;
  /// Delays that are too small to tell of.
  double minor_s = 0;
  double unexplained_s = 0;
  /// By worker: what the machine took of the path there, outside any incident.
  std::vector<double> noise_s;
  /// The part of all that which is preemption.
  double noise_preempted_s = 0;
};

/// A delay is told of from `least_s` up.
Waiting charge_waiting(const Workers& workers, const EvenWork& even, const Path& path,
                       double least_s);

}  // namespace lagline::analysis
