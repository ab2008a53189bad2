lagline_sources(sources)
lagline_probe(threads ${sources})

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_link_options(lagline_probe_threads INTERFACE
                      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
endif()
