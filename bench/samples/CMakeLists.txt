add_executable(sample_cost cost.cpp ${PROJECT_SOURCE_DIR}/src/recorder/perf_events.cpp)
target_link_libraries(sample_cost PRIVATE lagline_format)
