# The programs under programs/ are built by the tests themselves, once for each MPI.

add_executable(mpi_records mpi_records.cpp)
target_link_libraries(mpi_records PRIVATE lagline_format fmt::fmt)

lagline_python_tests(mpi)
