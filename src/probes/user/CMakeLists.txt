lagline_probe(user regions.cpp)

install(FILES ${PROJECT_SOURCE_DIR}/include/lagline/regions.h
              ${PROJECT_SOURCE_DIR}/include/lagline/regions.f90
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lagline)
