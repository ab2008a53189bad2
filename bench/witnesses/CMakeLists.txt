add_executable(witness_cost cost.cpp)

add_executable(memory_probe memory_probe.cpp)
target_link_libraries(memory_probe PRIVATE Threads::Threads)
