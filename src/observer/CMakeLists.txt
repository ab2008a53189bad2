lagline_sources(sources)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(lagline_observing STATIC ${sources})
target_link_libraries(lagline_observing PUBLIC lagline_format_alone lagline_python Threads::Threads
                      ${CMAKE_DL_LIBS})
target_link_libraries(lagline_observing PRIVATE lagline_nvidia)

# It runs wherever the injected library does, as in a container, and so needs only libc too.
pkg_check_modules(libdw REQUIRED libdw)
foreach(name dw elf z zstd)
  string(TOUPPER LAGLINE_OBSERVER_${name} variable)
  find_library(${variable} NAMES lib${name}.a ${name}
               HINTS ${libdw_LIBRARY_DIRS} ${zstd_LIBRARY_DIRS} REQUIRED)
  if(NOT ${variable} MATCHES "\\.a$")
    message(WARNING "No static lib${name}: the observer will load ${${variable}}")
  endif()
  target_link_libraries(lagline_observing PRIVATE ${${variable}})
endforeach()
target_include_directories(lagline_observing SYSTEM PRIVATE ${libdw_INCLUDE_DIRS})

add_executable(lagline_observer main.cpp)
target_link_libraries(lagline_observer PRIVATE lagline_observing lagline_format_alone
                      ${LAGLINE_OBSERVER_ZSTD})
target_link_options(lagline_observer PRIVATE -static-libstdc++ -static-libgcc
                    LINKER:--as-needed,--gc-sections)
set_target_properties(lagline_observer PROPERTIES OUTPUT_NAME lagline-observer
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${LAGLINE_GUEST_DIR})
install(TARGETS lagline_observer RUNTIME DESTINATION ${LAGLINE_GUEST_DIR})
