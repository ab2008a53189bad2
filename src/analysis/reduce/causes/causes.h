// All that the analysis knows of one cause stands in one file of this folder. To add a cause, name
// it in model/variance.h, write its file, and list its rule in causes.cpp.
#pragma once

#include "analysis/reduce/slices.h"
#include "analysis/reduce/track.h"

namespace lagline::analysis {

/// Seconds of one bin that a witness saw go to its cause, by what they had been taken for. No more
/// is moved than is there.
struct Claim {
  double unexplained_s = 0;
  double blocked_s = 0;
  /// Work without a baseline, and the sleep in it.
  double work_s = 0;
  double rare_sleep_s = 0;
  double wait_s = 0;
};

struct Testimony {
  /// By bin; or none.
  std::vector<Claim> claims;
  /// Shown with an incident where the claims are granted.
  std::string_view remark;
  /// What one of the events that it counts costs, if it found out.
  double event_s = 0;
};

/// A pure function from a lane's readings to seconds of one cause.
struct CauseWitness {
  /// The surer witnesses are heard first, and the others get what they leave.
  enum class Turn : uint8_t { direct, probed, counted, inferred, left_over };

  Turn turn = Turn::direct;
  Testimony (*hear)(const Track&, const std::vector<Look>&) = nullptr;
};

/// What is known of a stretch in which a lane was slow.
struct Seen {
  const Track& track;
  Activity activity;
  double length_s = 0;
  /// Of the cause itself, and together with the lesser ones.
  double excess_s = 0;
  double total_s = 0;
  /// What its work takes when quiet.
  double work_s = 0;
  /// What the comparison with other lanes showed, or empty.
  std::string sign;

  /// "the same work took 40% longer"
  std::string longer_text() const;
  const std::string& host() const { return track.rank->host; }
};

struct Explanation {
  std::string evidence;
  std::string advice;
};

struct CauseRule {
  /// The excess's share of the time at stake: 0.09 is 10% slower.
  double least_rate = 0.09;
  /// What no witness sees directly must last.
  double least_s = 0;
  /// How many times the lane's own scatter it must be.
  double least_deviations = 0;
  /// The time in a bin that the cause can slow. By default, the lane's work.
  double (*stake_s)(const Bin&, double excess_s, double bin_s) = nullptr;
  /// Which of a bin's marks tells its place.
  Marked marked = Marked::slow;
  /// It is timed where it happens, and not inferred from slower work.
  bool is_timed = false;
  /// It stops a lane now and then, so lanes that have it in turn also wait for each other.
  bool interrupts = false;
  /// The program may do this to itself, as a habit or while it settles in.
  bool may_be_own = false;
  /// Beyond what classes and lanes give it by themselves.
  std::array<CauseWitness, 3> witnesses = {};
  Explanation (*explain)(const Seen&) = nullptr;
};

const CauseRule& rule_of(Cause cause);

/// A lane that mostly waits or sleeps is not slowed by a trifle.
inline double at_least_part_of_bin(double stake_s, double bin_s) {
  return std::max(stake_s, 0.4 * bin_s);
}

/// By what factor at most work is slower on a core where the speed probe is by this one.
inline double most_core_slowdown(double probe_slowdown, double sensitivity) {
  // How work follows the probe differs a little from spell to spell.
  constexpr double kAllowance = 0.1;
  return std::pow(probe_slowdown, sensitivity + kAllowance);
}

/// Lets every witness take from the lane what it explains.
void hear_witnesses(Track& track, const std::vector<Look>& looks);

}  // namespace lagline::analysis
