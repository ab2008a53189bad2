find_package(CLI11 REQUIRED)

lagline_sources(sources)
add_executable(lagline ${sources})
target_compile_definitions(lagline PRIVATE LAGLINE_VERSION="${PROJECT_VERSION}"
                                           LAGLINE_GUEST_DIR="${LAGLINE_GUEST_DIR}")
target_link_libraries(lagline PRIVATE CLI11::CLI11 fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
foreach(part fatbin format symbols analysis views)
  target_link_libraries(lagline PRIVATE $<TARGET_NAME_IF_EXISTS:lagline_${part}>)
endforeach()
set_target_properties(lagline PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS lagline RUNTIME DESTINATION bin)
