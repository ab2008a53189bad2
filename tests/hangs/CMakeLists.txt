lagline_python_tests(hangs)
