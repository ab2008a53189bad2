// What one thread's spell did to the other threads of its rank. They may wait for it, in a call or
// spinning, or take over its work.
#pragma once

#include "analysis/diagnose/spells.h"

namespace lagline::analysis {

struct Victim {
  const Track* track = nullptr;
  double waited_s = 0;
};

struct TeamEffect {
  /// How much later the rank's work was done.
  double delay_s = 0;
  /// What that would have been, had the others taken over all that they could.
  double shared_s = 0;
  /// They did take over much of it.
  bool took_over = false;
  /// Nothing shows whether they waited, and `delay_s` assumes so.
  bool assumed = false;
  /// Those that waited, the longest first.
  std::vector<Victim> waiters;
};

/// `lost_s` is what the spell's thread lost beyond its slack. Absent unless other threads of the
/// rank do the same job.
std::optional<TeamEffect> effect_on_team(const Step& step, const Spell& spell, double lost_s);

/// The threads of the spell's rank that do other work or none, and waited for a good part of
/// `lost_s`.
std::vector<Victim> waiting_bystanders(const Step& step, const Spell& spell, double lost_s);

}  // namespace lagline::analysis
