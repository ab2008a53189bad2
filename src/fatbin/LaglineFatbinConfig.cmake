# find_package(LaglineFatbin) defines the target lagline::fatbin.

include(${CMAKE_CURRENT_LIST_DIR}/LaglineFatbinDependencies.cmake)
if(LaglineFatbin_MISSING)
  set(LaglineFatbin_FOUND FALSE)
  set(LaglineFatbin_NOT_FOUND_MESSAGE "${LaglineFatbin_MISSING}")
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/LaglineFatbinTargets.cmake)
