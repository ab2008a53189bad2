find_package(OpenMP REQUIRED COMPONENTS CXX)

foreach(name sampled stacked)
  add_executable(${name} ${name}.cpp)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name} PRIVATE -g)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
# Tail calls would leave frames out.
target_compile_options(stacked PRIVATE -fno-optimize-sibling-calls)
target_link_libraries(stacked PRIVATE OpenMP::OpenMP_CXX)

lagline_unit_tests(samples lagline_views pfm)
target_sources(samples_test PRIVATE ${PROJECT_SOURCE_DIR}/src/cli/counter_trial.cpp)
lagline_python_tests(samples)
