// Code that asks whether an MPI function exists, by a weak reference, must not get "yes" merely
// because we export the name. mpi4py's wheels choose between old and new functions this way, and
// so do libraries that work with or without MPI.
#pragma once

#include "probes/mpi/modules.h"

namespace lagline::mpi {

/// Gives the module's weak references that only we satisfy the null value that they would have had.
/// The module must be fully loaded, and stay so.
void clear_unmet_weak_references(const Module& module);

}  // namespace lagline::mpi
