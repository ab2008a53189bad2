# Small real programs that do to a profiler what programs in the field do.

function(lagline_subject name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

lagline_subject(hostile programs/hostile.cpp)
lagline_subject(disturbed programs/disturbed.cpp)

lagline_python_tests(run)
