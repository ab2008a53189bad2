pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)

lagline_sources(sources)
add_library(lagline_symbols STATIC ${sources})
target_link_libraries(lagline_symbols PUBLIC lagline_format PRIVATE lagline_fatbin PkgConfig::libdw)
