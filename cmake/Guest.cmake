# Code that is injected into the program under study; src/recorder/recorder.h gives its rules.

function(lagline_guest_objects target)
  add_library(${target} OBJECT ${ARGN})
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  # Unwind tables let the program's exceptions pass through frames that have none of their own.
  target_compile_options(${target} PRIVATE -fasynchronous-unwind-tables -ffunction-sections
                         -fdata-sections -fno-plt -fno-stack-protector -U_GLIBCXX_ASSERTIONS
                         "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")
  # Packing the hot path's scattered stores into vectors stalls the loads that follow them.
  target_compile_options(${target} PRIVATE -fno-tree-vectorize -fno-tree-slp-vectorize)
  set_property(GLOBAL APPEND PROPERTY LAGLINE_GUEST_PARTS ${target})
endfunction()

function(lagline_probe name)
  lagline_guest_objects(lagline_probe_${name} ${ARGN})
endfunction()

# Links all parts declared so far into liblagline.so.
function(lagline_link_guest)
  get_property(parts GLOBAL PROPERTY LAGLINE_GUEST_PARTS)
  add_library(lagline_guest MODULE)
  target_link_libraries(lagline_guest PRIVATE ${parts} Threads::Threads ${CMAKE_DL_LIBS})
  # With --as-needed, libstdc++ is left out unless a part uses it, which a test forbids.
  target_link_options(lagline_guest PRIVATE LINKER:--as-needed,--gc-sections,--exclude-libs,ALL
                      LINKER:-z,nodelete,-z,now,-z,noexecstack -static-libgcc)
  set(versions ${PROJECT_SOURCE_DIR}/src/recorder/versions.map)
  target_link_options(lagline_guest PRIVATE LINKER:--version-script=${versions})
  set_target_properties(lagline_guest PROPERTIES OUTPUT_NAME lagline LINKER_LANGUAGE CXX
                        LINK_DEPENDS ${versions}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${LAGLINE_GUEST_DIR})
  add_dependencies(lagline_guest lagline_observer)
  install(TARGETS lagline_guest LIBRARY DESTINATION ${LAGLINE_GUEST_DIR})
endfunction()
