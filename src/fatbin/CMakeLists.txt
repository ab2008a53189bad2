# Stands alone: another project can add this folder without the rest of Lagline.
cmake_minimum_required(VERSION 3.21)
project(LaglineFatbin VERSION 0.1.0 LANGUAGES CXX)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(LaglineFatbinDependencies.cmake)
if(LaglineFatbin_MISSING)
  message(FATAL_ERROR "${LaglineFatbin_MISSING}")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp detail/*.cpp)
add_library(lagline_fatbin STATIC ${sources})
add_library(lagline::fatbin ALIAS lagline_fatbin)
cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH include_root)
target_include_directories(lagline_fatbin PUBLIC
  $<BUILD_INTERFACE:${include_root}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/lagline>)
target_compile_features(lagline_fatbin PUBLIC cxx_std_20)
target_link_libraries(lagline_fatbin PRIVATE lagline::lz4 lagline::zstd Threads::Threads)
set_target_properties(lagline_fatbin PROPERTIES EXPORT_NAME fatbin POSITION_INDEPENDENT_CODE ON)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/LaglineFatbin)
set(version_file ${CMAKE_CURRENT_BINARY_DIR}/LaglineFatbinConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY SameMinorVersion)
file(GLOB headers CONFIGURE_DEPENDS *.h)
install(TARGETS lagline_fatbin EXPORT LaglineFatbinTargets COMPONENT fatbin)
install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/lagline/fatbin COMPONENT fatbin)
install(EXPORT LaglineFatbinTargets NAMESPACE lagline:: DESTINATION ${package_dir} COMPONENT fatbin)
install(FILES LaglineFatbinConfig.cmake LaglineFatbinDependencies.cmake ${version_file}
        DESTINATION ${package_dir} COMPONENT fatbin)
