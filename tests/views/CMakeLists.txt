lagline_python_tests(views)
