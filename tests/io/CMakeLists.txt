foreach(name awkward checkpoints)
  add_executable(io_${name} programs/${name}.c)
  target_link_libraries(io_${name} PRIVATE Threads::Threads)
endforeach()
# Lazy binding alone would overflow the small signal stack.
target_link_options(io_awkward PRIVATE LINKER:-z,now)
add_library(io_slow_disk MODULE programs/slow_disk.c)

lagline_python_tests(io)
