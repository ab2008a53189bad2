// The process's place in its job, which becomes known at MPI_Init or with the first session.
#pragma once

#include "probes/mpi/abi.h"

namespace lagline::mpi {

/// Brackets MPI_Init, during which MPI may not be asked anything.
void begin_init();
void end_init();

void add_session(Word session);
void remove_session(Word session);

/// Whether MPI has started. Notices a start that we did not see.
bool notice_world();

/// A handle to the group of all ranks, which the caller must free. 0 if MPI is not running.
Word open_world_group();

}  // namespace lagline::mpi
