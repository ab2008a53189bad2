// Puts delays into words.
#pragma once

#include "analysis/diagnose/delays.h"

namespace lagline::analysis {

Finding finding_of(const Delay& delay, const Workers& workers, const EvenWork& even,
                   const Places& places);

/// Workers that the machine holds up in turn, each too briefly for an incident.
Finding noise_finding(const Workers& workers, const Waiting& waiting);

/// Absent unless some ranks reached MPI_Init well after the others.
std::optional<Finding> find_late_start(const Workers& workers, double least_s);

}  // namespace lagline::analysis
