# The OpenMP programs are built by the tests themselves, with each compiler that is installed.

add_library(sleepers SHARED programs/sleepers.c)
target_link_options(sleepers PRIVATE -nostdlib)
add_executable(waits programs/waits.cpp)
target_compile_options(waits PRIVATE -g)
target_link_libraries(waits PRIVATE sleepers Threads::Threads)

lagline_python_tests(threads)
