// Tells the program's I/O from that of the libraries which serve it.
#pragma once

#include "probes/posix/state.h"

namespace lagline::posix {

enum class Owner : uint8_t {
  program,
  mpi_io,    ///< MPI, within a call such as MPI_File_open.
  plumbing,  ///< MPI, CUDA or Lagline, for their own ends and on any thread.
};

/// On whose behalf `caller` opens or names a file. Call it before recorder::enter().
Owner owner_of(Caller caller);

/// Whether MPI made this file beside the program's, for locks or a shared file pointer.
bool is_mpi_io_helper(std::string_view path);

}  // namespace lagline::posix
