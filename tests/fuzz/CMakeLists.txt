# scripts/fuzz builds and runs this with Clang. Any other build only keeps it compiling.

option(LAGLINE_FUZZ "Link the reader's fuzz target with libFuzzer" OFF)
if(LAGLINE_FUZZ)
  add_executable(reader_fuzzer reader_fuzzer.cpp)
  target_link_options(reader_fuzzer PRIVATE -fsanitize=fuzzer)
else()
  add_library(reader_fuzzer OBJECT reader_fuzzer.cpp)
endif()
target_link_libraries(reader_fuzzer PRIVATE lagline_views lagline_format)

add_executable(make_seed make_seed.cpp)
target_link_libraries(make_seed PRIVATE lagline_format)
