# Only headers. Boost has had PFR since 1.75.
find_path(BOOST_PFR_INCLUDE_DIR boost/pfr/core.hpp REQUIRED)
find_path(CEREAL_INCLUDE_DIR cereal/cereal.hpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(lagline_analysis STATIC ${sources})
target_link_libraries(lagline_analysis PUBLIC $<TARGET_NAME_IF_EXISTS:lagline_format> lagline_fatbin
                                              fmt::fmt Threads::Threads)
target_include_directories(lagline_analysis SYSTEM PUBLIC ${BOOST_PFR_INCLUDE_DIR} ${CEREAL_INCLUDE_DIR})
# One unity file for each folder, so that a change to one stage does not compile the others.
set_target_properties(lagline_analysis PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH folder)
  cmake_path(GET folder FILENAME group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
