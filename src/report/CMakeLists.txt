lagline_sources(sources)
add_library(lagline_report STATIC ${sources})
target_link_libraries(lagline_report PUBLIC lagline_analysis fmt::fmt)
lagline_add_subdirectories(.)
