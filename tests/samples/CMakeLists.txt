add_executable(sampled sampled.cpp)
target_include_directories(sampled PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(sampled PRIVATE -g)
target_link_libraries(sampled PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

lagline_python_tests(samples)
