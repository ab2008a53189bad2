# Uses the library as another project would: installed, or with LAGLINE_SOURCE from its source.
cmake_minimum_required(VERSION 3.21)
project(Consumer LANGUAGES CXX)

if(LAGLINE_SOURCE)
  include(FetchContent)
  FetchContent_Declare(lagline SOURCE_DIR ${LAGLINE_SOURCE} SOURCE_SUBDIR src/fatbin)
  FetchContent_MakeAvailable(lagline)
else()
  find_package(LaglineFatbin 0.1 REQUIRED)
endif()

add_executable(find_kernel find_kernel.cpp)
target_link_libraries(find_kernel PRIVATE lagline::fatbin)
