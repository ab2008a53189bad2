lagline_sources(sources)
add_library(lagline_analysis STATIC ${sources})
target_link_libraries(lagline_analysis PUBLIC $<TARGET_NAME_IF_EXISTS:lagline_format> lagline_fatbin
                                              fmt::fmt Threads::Threads)
