add_executable(io_call_cost call_cost.cpp)
target_link_libraries(io_call_cost PRIVATE ${CMAKE_DL_LIBS})
