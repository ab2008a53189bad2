# A project of its own, since libFuzzer needs Clang. docs/fatbin.md has the commands.
cmake_minimum_required(VERSION 3.21)
project(FatbinFuzzer LANGUAGES CXX)

add_compile_options(-O1 -g -D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link,address,undefined
                    -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)
add_subdirectory(../../../src/fatbin fatbin)

add_executable(parser_fuzzer parser_fuzzer.cpp)
target_link_libraries(parser_fuzzer PRIVATE lagline::fatbin)
