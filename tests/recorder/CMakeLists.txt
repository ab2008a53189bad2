# The recorder is linked in, not preloaded, so that the sanitizers can see it.
lagline_unit_tests(recorder lagline_recorder lagline_format Threads::Threads ${CMAKE_DL_LIBS})
