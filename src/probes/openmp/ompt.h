// LLVM's runtime, and others with the tool interface of OpenMP 5, tell of their regions themselves.
#pragma once

#include "probes/openmp/team.h"

namespace lagline::openmp {

/// Such a runtime also has GCC's entry points. It would take our wrapper for the program, so this
/// says whose the next region on this thread is. A null `code` takes it back.
void announce_region(Caller caller, uintptr_t code);

}  // namespace lagline::openmp
