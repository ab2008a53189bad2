# Defines lagline::lz4 and lagline::zstd, for the build and for the installed package.
# Sets LaglineFatbin_MISSING to a message if one is not there.

find_package(Threads REQUIRED)

unset(LaglineFatbin_MISSING)
foreach(lagline_codec lz4 zstd)
  find_path(LAGLINE_${lagline_codec}_INCLUDE_DIR ${lagline_codec}.h)
  find_library(LAGLINE_${lagline_codec}_LIBRARY ${lagline_codec})
  if(NOT LAGLINE_${lagline_codec}_INCLUDE_DIR OR NOT LAGLINE_${lagline_codec}_LIBRARY)
    string(CONCAT LaglineFatbin_MISSING "The fatbin library needs ${lagline_codec}: install "
           "lib${lagline_codec}-dev, or add its prefix to CMAKE_PREFIX_PATH.")
  elseif(NOT TARGET lagline::${lagline_codec})
    add_library(lagline::${lagline_codec} UNKNOWN IMPORTED)
    set_target_properties(lagline::${lagline_codec} PROPERTIES
      IMPORTED_LOCATION ${LAGLINE_${lagline_codec}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${LAGLINE_${lagline_codec}_INCLUDE_DIR})
  endif()
endforeach()
