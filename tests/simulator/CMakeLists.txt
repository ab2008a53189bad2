add_library(lagline_simulator STATIC gpu.cpp job.cpp rank.cpp simulator.cpp)
target_include_directories(lagline_simulator PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(lagline_simulator PUBLIC lagline_format fmt::fmt)

add_executable(simulate main.cpp)
target_link_libraries(simulate PRIVATE lagline_simulator)
set_target_properties(simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
