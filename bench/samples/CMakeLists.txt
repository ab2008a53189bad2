add_executable(sample_cost cost.cpp)
target_link_libraries(sample_cost PRIVATE lagline_format)
