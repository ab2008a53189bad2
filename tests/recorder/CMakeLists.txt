# The recorder is linked in, not preloaded, so that the sanitizers can see it.
lagline_unit_tests(recorder lagline_recorder lagline_format Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(recorder_test lagline_observer)
target_compile_definitions(recorder_test PRIVATE LAGLINE_OBSERVER="$<TARGET_FILE:lagline_observer>")
