find_package(OpenMP REQUIRED COMPONENTS CXX)

add_executable(wasteful wasteful.cpp)
# Tail calls would leave frames out.
target_compile_options(wasteful PRIVATE -g -fno-optimize-sibling-calls)
target_link_libraries(wasteful PRIVATE Threads::Threads OpenMP::OpenMP_CXX)

lagline_unit_tests(waste lagline_analysis)
lagline_python_tests(waste)
