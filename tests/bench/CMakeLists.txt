lagline_python_tests(bench)
