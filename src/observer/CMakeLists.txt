lagline_sources(sources)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(lagline_observing STATIC ${sources})
target_link_libraries(lagline_observing PUBLIC lagline_format_alone lagline_python Threads::Threads
                      ${CMAKE_DL_LIBS})
target_link_libraries(lagline_observing PRIVATE lagline_nvidia)

# It runs wherever the injected library does, as in a container, and so needs only libc too.
find_library(LAGLINE_OBSERVER_ZSTD NAMES libzstd.a zstd HINTS ${zstd_LIBRARY_DIRS} REQUIRED)
if(NOT LAGLINE_OBSERVER_ZSTD MATCHES "\\.a$")
  message(WARNING "No static zstd: the observer will load ${LAGLINE_OBSERVER_ZSTD}")
endif()
add_executable(lagline_observer main.cpp)
target_link_libraries(lagline_observer PRIVATE lagline_observing lagline_format_alone
                      ${LAGLINE_OBSERVER_ZSTD})
target_link_options(lagline_observer PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--as-needed,--gc-sections)
set_target_properties(lagline_observer PROPERTIES OUTPUT_NAME lagline-observer
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${LAGLINE_GUEST_DIR})
install(TARGETS lagline_observer RUNTIME DESTINATION ${LAGLINE_GUEST_DIR})
