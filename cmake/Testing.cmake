# The two kinds of test: GoogleTest for units, pytest for the product as a user runs it.

find_package(GTest REQUIRED)

# The system's Python comes first: Debian's modules, such as mpi4py, are installed for it.
if(NOT LAGLINE_PYTHON)
  find_program(system_python python3 PATHS /usr/bin NO_DEFAULT_PATH NO_CACHE)
  find_program(path_python python3 NO_CACHE)
  foreach(python ${system_python} ${path_python})
    execute_process(COMMAND ${python} -c "import pytest" RESULT_VARIABLE failed ERROR_QUIET)
    if(NOT failed AND NOT LAGLINE_PYTHON)
      set(LAGLINE_PYTHON ${python} CACHE FILEPATH "The Python that runs the tests")
    endif()
  endforeach()
endif()
if(NOT LAGLINE_PYTHON)
  message(FATAL_ERROR "The tests need pytest (python3-pytest). -DBUILD_TESTING=OFF skips them.")
endif()

# Builds the current folder's *_test.cpp into one program, linked with the other arguments.
function(lagline_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name}_test ${sources})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${name}_test PRIVATE LAGLINE_TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name}.unit COMMAND ${name}_test)
endfunction()

# Registers each test_*.py of the current folder.
function(lagline_python_tests name)
  file(GLOB files CONFIGURE_DEPENDS test_*.py)
  foreach(file ${files})
    cmake_path(GET file STEM stem)
    string(REGEX REPLACE "^test_" "${name}." test ${stem})
    add_test(NAME ${test} COMMAND ${LAGLINE_PYTHON} -B -m pytest -q -rs ${file})
    set_tests_properties(${test} PROPERTIES TIMEOUT 900
                         ENVIRONMENT LAGLINE_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endfunction()
