lagline_sources(sources)
add_library(lagline_format STATIC ${sources})
target_link_libraries(lagline_format PUBLIC PkgConfig::zstd fmt::fmt)

# The writing side is also built into the injected library, under its rules.
lagline_guest_objects(lagline_format_guest block.cpp drain.cpp launcher.cpp manifest.cpp
                      system_files.cpp trace_encoder.cpp)
target_include_directories(lagline_format_guest PRIVATE ${zstd_INCLUDE_DIRS})
