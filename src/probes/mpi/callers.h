// Tells MPI's own calls of MPI_* from those that the program's callbacks make inside a call.
#pragma once

#include "probes/mpi/entry.h"

namespace lagline::mpi {

/// Notes a library that calls go on to: MPI, its Fortran binding, or another tool.
void add_provider(AddressRange range);

bool is_mpi_own_call(uintptr_t return_address);

}  // namespace lagline::mpi
