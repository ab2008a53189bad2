add_executable(witness_cost cost.cpp)
target_include_directories(witness_cost PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(witness_cost PRIVATE ${CMAKE_DL_LIBS})

add_executable(memory_probe memory_probe.cpp)
target_link_libraries(memory_probe PRIVATE Threads::Threads)
