file(GLOB sources CONFIGURE_DEPENDS *.cpp base/*.cpp report/*.cpp table/*.cpp)
add_library(lagline_views STATIC ${sources})
target_link_libraries(lagline_views PUBLIC lagline_analysis fmt::fmt)
lagline_add_subdirectories(.)
