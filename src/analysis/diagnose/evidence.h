// Puts into words where an incident happened, what shows its cause, and what to do about it.
#pragma once

#include "analysis/diagnose/cost.h"

namespace lagline::analysis {

/// The place that took most of a kind of excess in these bins.
Where place_of(const Step& step, const Lane& lane, Marked kind, size_t from_bin, size_t to_bin);

/// The lane's remarks on a cause that cover most of a stretch, each once.
std::vector<std::string> remarks_on(const Lane& lane, Cause cause, double start_s, double end_s);

/// Adds what the other threads of the culprit's rank did.
void describe_threads(const Step& step, const Episode& episode,
                      const std::optional<TeamEffect>& team, const std::vector<Victim>& waiters,
                      Incident& incident);
/// Sets the incident's `where`, `evidence` and `advice`.
void describe(const Step& step, const Episode& episode, const std::vector<Victim>& victims,
              Incident& incident);

}  // namespace lagline::analysis
