// The names under which the OpenMP probe records, which the analysis looks for.
//
// A parallel region is a recorder's region on each thread of its team. The probe knows no symbols,
// so it calls every one kParallelRegion, and the analysis names it after the site of its beginning.
// Within another probe's kernel, the primary thread opens no region and the workers' regions have
// the kernel's label.
#pragma once

#include <string_view>

namespace lagline::format {

inline constexpr std::string_view kParallelRegion = "parallel region";
/// GCC names a region's function after the one that held it, with this and a number.
inline constexpr std::string_view kRegionFunction = "._omp_fn";
/// The primary thread starts the team. This lies outside the region.
inline constexpr std::string_view kTeamStart = "omp fork";
/// The primary thread waits for the team: once in each execution of a region.
inline constexpr std::string_view kTeamEnd = "omp implicit barrier";
/// A worker, from the end of its share to its next one: no runtime tells when the barrier ends.
inline constexpr std::string_view kWorkerIdle = "omp idle";

}  // namespace lagline::format
