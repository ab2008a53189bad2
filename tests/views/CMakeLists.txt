lagline_unit_tests(views lagline_views)
lagline_python_tests(views)
