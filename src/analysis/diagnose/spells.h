// A spell is a stretch in which one lane was slow for one cause. Incidents are made of spells.
#pragma once

#include "analysis/job/step.h"

namespace lagline::analysis {

struct Spell {
  Track* track = nullptr;
  Cause cause = Cause::unexplained;
  /// The bins that hold its excess.
  size_t from_bin = 0;
  size_t to_bin = 0;
  /// To within a part of a bin.
  double start_s = 0;
  double end_s = 0;
  /// Of its cause, and of the lesser causes that came with it.
  ByCause<double> excess_s = {};
  /// Whether it begins with the lane's measured work, and whether it lasts to the end of that.
  bool from_start = false;
  bool to_end = false;
  /// Its share of the time in which the lane worked.
  double extent = 0;
  /// For more-work: what shows it.
  std::string sign = {};

  double total_s() const;
  double length_s() const { return end_s - start_s; }
};

/// Intersection over union.
double overlap_of(const Spell& a, const Spell& b);

/// Grows spells from the lane's strong bins, for each cause on its own.
std::vector<Spell> find_spells(Track& track);

}  // namespace lagline::analysis
