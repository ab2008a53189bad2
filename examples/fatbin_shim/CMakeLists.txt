add_library(fatbin_shim MODULE shim.cpp)
target_link_libraries(fatbin_shim PRIVATE lagline::fatbin)
target_link_options(fatbin_shim PRIVATE LINKER:--exclude-libs,ALL)
