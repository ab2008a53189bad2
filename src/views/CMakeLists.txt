lagline_sources(sources)
add_library(lagline_views STATIC ${sources})
target_link_libraries(lagline_views PUBLIC lagline_analysis fmt::fmt)
lagline_add_subdirectories(.)
