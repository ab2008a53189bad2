add_executable(run_shape run_shape.cpp)
target_link_libraries(run_shape PRIVATE lagline_format)
