add_library(cuda_double SHARED double/tracing.cpp double/queries.cpp double/world.cpp)
add_executable(cuda_script double/script.cpp double/tool.cpp)
# The probe knows CUPTI by the start of its file's name.
set_target_properties(cuda_double PROPERTIES OUTPUT_NAME cupti_double)
target_link_libraries(cuda_double PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(cuda_script PRIVATE cuda_double Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(cuda_double PRIVATE -O0)
target_compile_options(cuda_script PRIVATE -O0 -g)

find_path(LAGLINE_CUPTI_HEADERS cupti.h
          HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda
          PATH_SUFFIXES include extras/CUPTI/include)
find_path(LAGLINE_CUDA_HEADERS cuda_runtime_api.h
          HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include)
if(LAGLINE_CUPTI_HEADERS AND LAGLINE_CUDA_HEADERS)
  file(STRINGS ${LAGLINE_CUDA_HEADERS}/cuda_runtime_api.h version REGEX "define CUDART_VERSION")
  string(REGEX MATCH "[0-9]+" version "${version}")
endif()
if(version GREATER_EQUAL 12040)
  message(STATUS "CUDA headers: ${LAGLINE_CUPTI_HEADERS} (the tests check the probe against them)")
  add_library(cuda_abi_check OBJECT abi_check.cpp)
  target_include_directories(cuda_abi_check SYSTEM PRIVATE ${LAGLINE_CUPTI_HEADERS}
                             ${LAGLINE_CUDA_HEADERS})
else()
  message(STATUS "CUDA headers: none of 12.4 or later (the probe is built all the same)")
endif()

lagline_unit_tests(cuda lagline_analysis)
lagline_python_tests(cuda)
