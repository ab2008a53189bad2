lagline_python_tests(docs)
