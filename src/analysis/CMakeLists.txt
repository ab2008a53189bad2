file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(lagline_analysis STATIC ${sources})
target_link_libraries(lagline_analysis PUBLIC $<TARGET_NAME_IF_EXISTS:lagline_format> lagline_fatbin
                                              fmt::fmt Threads::Threads)
# One unity file for each folder, so that a change to one stage does not compile the others.
set_target_properties(lagline_analysis PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
