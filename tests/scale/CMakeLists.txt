lagline_python_tests(scale)
lagline_unit_tests(scale lagline_views)

add_library(failing_reader MODULE failing_reader.c)
