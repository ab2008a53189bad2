# Finds the libraries below this one, for the build and for the installed package.

find_package(Threads REQUIRED)

# Defines the target lagline::NAME if the library and its header are there.
function(lagline_fatbin_find name header)
  find_path(LAGLINE_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES lib${name})
  find_library(LAGLINE_${name}_LIBRARY ${name})
  if(LAGLINE_${name}_INCLUDE_DIR AND LAGLINE_${name}_LIBRARY AND NOT TARGET lagline::${name})
    add_library(lagline::${name} UNKNOWN IMPORTED)
    set_target_properties(lagline::${name} PROPERTIES
      IMPORTED_LOCATION ${LAGLINE_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${LAGLINE_${name}_INCLUDE_DIR})
  endif()
endfunction()

# Sets `variable` to a message if one of the named libraries was not found.
function(lagline_fatbin_require variable)
  unset(${variable} PARENT_SCOPE)
  foreach(name ${ARGN})
    if(NOT TARGET lagline::${name})
      set(${variable} "The fatbin library needs lib${name}-dev: install it, or add its prefix to \
CMAKE_PREFIX_PATH." PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

lagline_fatbin_find(lz4 lz4.h)
lagline_fatbin_find(zstd zstd.h)
lagline_fatbin_find(iberty demangle.h)
