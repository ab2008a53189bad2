cmake_minimum_required(VERSION 3.21)
project(Lagline VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Says where a parallel job's time went and why the run was slow")

option(BUILD_TESTING "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(LAGLINE_WERROR "Treat compiler warnings as errors" OFF)

# Another project that adds this one wants the library, and should not need the profiler's libraries.
option(LAGLINE_PROFILER "Build the profiler, not only the fatbin library" ${PROJECT_IS_TOP_LEVEL})
if(NOT LAGLINE_PROFILER)
  add_subdirectory(src/fatbin)
  return()
endif()

include(GNUInstallDirs)
include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Guest.cmake)

lagline_add_subdirectories(src)
lagline_add_subdirectories(src/probes)
lagline_link_guest()
include(cmake/Packaging.cmake)

if(BUILD_TESTING)
  enable_testing()
  include(cmake/Testing.cmake)
  lagline_add_subdirectories(examples)
  lagline_add_subdirectories(tests)
  lagline_add_subdirectories(bench)
endif()
