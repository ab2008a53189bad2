# The tests build their own programs, as several need flags or compilers of their own.

lagline_python_tests(harm)
