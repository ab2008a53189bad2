// What `lagline run` and the Kokkos probe both know: the variables that name tools, and the hooks.
#pragma once

namespace lagline::format {

inline constexpr char kToolsVariable[] = "KOKKOS_TOOLS_LIBS";
/// The only one up to 3.6. Later versions warn of it, and abort if it differs from the other.
inline constexpr char kOldToolsVariable[] = "KOKKOS_PROFILE_LIBRARY";
inline constexpr char kToolArgumentsVariable[] = "KOKKOS_TOOLS_ARGS";

/// The libraries given by --tool, separated by semicolons. A job script cannot displace them, as it
/// could by setting Kokkos's own variable.
inline constexpr char kHostedToolsVariable[] = "LAGLINE_KOKKOS_TOOLS";
/// "1" for --mpi-regions.
inline constexpr char kMpiRegionsVariable[] = "LAGLINE_MPI_REGIONS";

}  // namespace lagline::format

/// Each hook's name after "kokkosp_", and its parameters in the types of probes/kokkos/abi.h.
#define LAGLINE_KOKKOS_HOOKS(X)                                                                    \
  X(init_library, int, uint64_t, uint32_t, void*)                                                  \
  X(finalize_library, void)                                                                        \
  X(parse_args, int, char**)                                                                       \
  X(print_help, char*)                                                                             \
  X(request_tool_settings, uint32_t, ToolSettings*)                                                \
  X(provide_tool_programming_interface, uint32_t, ToolActions)                                     \
  X(begin_parallel_for, const char*, uint32_t, uint64_t*)                                          \
  X(end_parallel_for, uint64_t)                                                                    \
  X(begin_parallel_reduce, const char*, uint32_t, uint64_t*)                                       \
  X(end_parallel_reduce, uint64_t)                                                                 \
  X(begin_parallel_scan, const char*, uint32_t, uint64_t*)                                         \
  X(end_parallel_scan, uint64_t)                                                                   \
  X(begin_fence, const char*, uint32_t, uint64_t*)                                                 \
  X(end_fence, uint64_t)                                                                           \
  X(push_profile_region, const char*)                                                              \
  X(pop_profile_region, void)                                                                      \
  X(create_profile_section, const char*, uint32_t*)                                                \
  X(start_profile_section, uint32_t)                                                               \
  X(stop_profile_section, uint32_t)                                                                \
  X(destroy_profile_section, uint32_t)                                                             \
  X(profile_event, const char*)                                                                    \
  X(allocate_data, SpaceHandle, const char*, const void*, uint64_t)                                \
  X(deallocate_data, SpaceHandle, const char*, const void*, uint64_t)                              \
  X(begin_deep_copy, SpaceHandle, const char*, const void*, SpaceHandle, const char*, const void*, \
    uint64_t)                                                                                      \
  X(end_deep_copy, void)                                                                           \
  X(dual_view_sync, const char*, const void*, bool)                                                \
  X(dual_view_modify, const char*, const void*, bool)                                              \
  X(declare_metadata, const char*, const char*)                                                    \
  X(declare_input_type, const char*, size_t, void*)                                                \
  X(declare_output_type, const char*, size_t, void*)                                               \
  X(request_values, size_t, size_t, const TuningValue*, size_t, TuningValue*)                      \
  X(begin_context, size_t)                                                                         \
  X(end_context, size_t, TuningValue)                                                              \
  X(declare_optimization_goal, size_t, TuningGoal)
