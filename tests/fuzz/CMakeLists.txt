# scripts/fuzz builds and runs these with Clang. Any other build only keeps them compiling.

option(LAGLINE_FUZZ "Link the fuzz targets with libFuzzer" OFF)
foreach(fuzzer reader_fuzzer python_fuzzer)
  if(LAGLINE_FUZZ)
    add_executable(${fuzzer} ${fuzzer}.cpp)
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${fuzzer} OBJECT ${fuzzer}.cpp)
  endif()
endforeach()
target_link_libraries(reader_fuzzer PRIVATE lagline_views lagline_format)
target_link_libraries(python_fuzzer PRIVATE lagline_python)
target_include_directories(python_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/tests)

add_executable(make_seed make_seed.cpp)
target_link_libraries(make_seed PRIVATE lagline_format)
