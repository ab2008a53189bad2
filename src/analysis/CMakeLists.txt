# Only headers. Boost has had PFR since 1.75.
find_path(BOOST_PFR_INCLUDE_DIR boost/pfr/core.hpp REQUIRED)
find_path(CEREAL_INCLUDE_DIR cereal/cereal.hpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(lagline_analysis STATIC ${sources})
target_link_libraries(lagline_analysis PUBLIC $<TARGET_NAME_IF_EXISTS:lagline_format> lagline_fatbin
                                              fmt::fmt Threads::Threads)
target_include_directories(lagline_analysis SYSTEM PUBLIC ${BOOST_PFR_INCLUDE_DIR} ${CEREAL_INCLUDE_DIR})
# A unity file for each large part, so that a change to one does not compile the others. The small
# parts share one, since each costs the compiler and the linter seconds for the headers alone.
set_target_properties(lagline_analysis PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source ${sources})
  cmake_path(RELATIVE_PATH source)
  string(REGEX MATCH "^(domains/samples|domains|reduce|diagnose|derived)" part ${source})
  string(MAKE_C_IDENTIFIER "analysis/${part}" group)
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()
