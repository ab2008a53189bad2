lagline_unit_tests(format lagline_format lagline_symbols)

add_executable(dump_run dump_run.cpp)
target_link_libraries(dump_run PRIVATE lagline_format)

lagline_python_tests(format)
