add_executable(read_python read_python.cpp)
target_include_directories(read_python PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(read_python PRIVATE lagline_observing lagline_format_alone PkgConfig::zstd)

lagline_unit_tests(python lagline_observing lagline_format_alone PkgConfig::zstd)
lagline_python_tests(python)
