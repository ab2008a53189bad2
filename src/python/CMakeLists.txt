lagline_sources(sources)
add_library(lagline_python STATIC ${sources})
