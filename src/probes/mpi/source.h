// What the report says of the source "mpi": whether it works, and what it may have missed.
#pragma once

#include "probes/mpi/library.h"

namespace lagline::mpi {

/// Once, when the library has been identified.
void announce_source(LibraryKind kind, const Module& provider);

/// What the probe may have missed. Each is told once.
enum class Gap : uint8_t {
  start_unseen,
  second_library,
  fortran_arguments,
  too_many_requests,
  too_many_communicators,
};
void report_gap(Gap gap);

}  // namespace lagline::mpi
