// Libraries whose code is not the program's own work, by the names of their files.
#pragma once

#include "format/system_files.h"

namespace lagline::format {

inline bool is_c_library(std::string_view module) {
  return starts_with_any(module, {"libc.", "libc-", "libpthread", "ld-", "[vdso]"});
}

inline bool is_openmp_runtime(std::string_view module) {
  return starts_with_any(module, {"libgomp", "libomp", "libiomp", "libnvomp"});
}

/// OpenMP's or TBB's runtime, whose threads run functions of other modules.
inline bool is_thread_runtime(std::string_view module) {
  return is_openmp_runtime(module) || module.starts_with("libtbb");
}

}  // namespace lagline::format
