# The ranks are started with Open MPI's launcher, so they are built against Open MPI.
pkg_check_modules(accuracy_mpi QUIET IMPORTED_TARGET ompi-c)
if(accuracy_mpi_FOUND)
  add_executable(workload workload.c)
  target_compile_options(workload PRIVATE -g)
  target_link_libraries(workload PRIVATE PkgConfig::accuracy_mpi m)
  add_library(disturb MODULE disturb.c)
endif()
