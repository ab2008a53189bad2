lagline_unit_tests(fatbin lagline::fatbin)
target_sources(fatbin_test PRIVATE fuzz/parser_fuzzer.cpp)
if(LAGLINE_iberty_LIBRARY AND LAGLINE_iberty_INCLUDE_DIR)
  target_compile_definitions(fatbin_test PRIVATE LAGLINE_HAS_LIBIBERTY)
endif()

# A header-only calculator; the test that needs it is skipped without the toolkit.
find_path(LAGLINE_CUDA_OCCUPANCY_DIR cuda_occupancy.h
          HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
          PATH_SUFFIXES include)
if(LAGLINE_CUDA_OCCUPANCY_DIR)
  target_include_directories(fatbin_test SYSTEM PRIVATE ${LAGLINE_CUDA_OCCUPANCY_DIR})
endif()

lagline_python_tests(fatbin)
