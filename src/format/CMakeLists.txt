lagline_sources(sources)
# The observer takes it without any shared library.
add_library(lagline_format_alone STATIC ${sources})
target_link_libraries(lagline_format_alone PRIVATE fmt::fmt-header-only)
target_include_directories(lagline_format_alone PRIVATE ${zstd_INCLUDE_DIRS})
add_library(lagline_format INTERFACE)
target_link_libraries(lagline_format INTERFACE lagline_format_alone PkgConfig::zstd fmt::fmt)

# What a process needs to find its observer is also built into the injected library, under its
# rules.
lagline_guest_objects(lagline_format_guest board.cpp launcher.cpp live.cpp manifest.cpp
                      observer_start.cpp perf_events.cpp shared_memory.cpp system_files.cpp)
