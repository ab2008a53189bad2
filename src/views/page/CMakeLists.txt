# The page's style and scripts become string constants, so that the program needs no data files.
find_package(ZLIB REQUIRED)

set(scripts words.js dom.js search.js table.js verdict.js incidents.js heat_data.js heat_paint.js
            heat_map.js flame.js matrix.js graph.js memory.js plot.js time.js comparison.js main.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.html page.css sections.css
             ${scripts})
file(READ page.css PAGE_STYLE)
file(READ sections.css SECTION_STYLE)
foreach(script ${scripts})
  file(READ ${script} text)
  string(APPEND PAGE_SCRIPT "${text}")
endforeach()
file(READ page.html template)
string(CONFIGURE "${template}" PAGE @ONLY)
configure_file(page_template.h.in page_template.h @ONLY)

lagline_sources(sources)
target_sources(lagline_views PRIVATE ${sources})
target_include_directories(lagline_views PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(lagline_views PRIVATE ${ZLIB_LIBRARIES})
target_include_directories(lagline_views SYSTEM PRIVATE ${ZLIB_INCLUDE_DIRS})
