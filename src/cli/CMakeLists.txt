find_package(CLI11 REQUIRED)

lagline_sources(sources)
add_executable(lagline ${sources})
target_compile_definitions(lagline PRIVATE LAGLINE_VERSION="${PROJECT_VERSION}"
                                           LAGLINE_GUEST_DIR="${LAGLINE_GUEST_DIR}")
target_link_libraries(lagline PRIVATE CLI11::CLI11 fmt::fmt)
set_target_properties(lagline PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS lagline RUNTIME DESTINATION bin)
