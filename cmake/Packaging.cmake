# What an installation holds besides the program, and the .deb and tarball that CPack makes of it.

set(LAGLINE_BUNDLE_FROM "" CACHE PATH "Install the libraries of this folder that `lagline` needs")
set(LAGLINE_LICENCES "" CACHE PATH "A folder with the licences of what is linked in or bundled")
mark_as_advanced(LAGLINE_BUNDLE_FROM LAGLINE_LICENCES)

# Installs what `lagline OPTION` prints, so the file always describes the program beside it.
function(lagline_install_output option path)
  if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
    return()
  endif()
  cmake_path(GET path PARENT_PATH folder)
  install(DIRECTORY DESTINATION ${folder})
  install(CODE "
    set(path [[${path}]])
    cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
    set(output \"\$ENV{DESTDIR}\${path}\")
    message(STATUS \"Installing: \${output}\")
    set(emulator [[${CMAKE_CROSSCOMPILING_EMULATOR}]])
    execute_process(COMMAND \${emulator} [[$<TARGET_FILE:lagline>]] ${option} OUTPUT_VARIABLE text
                    COMMAND_ERROR_IS_FATAL ANY)
    file(WRITE \"\${output}\" \"\${text}\")
    file(CHMOD \"\${output}\" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${path}\")")
endfunction()

lagline_install_output(--man-page ${CMAKE_INSTALL_MANDIR}/man1/lagline.1)
lagline_install_output(--bash-completion
                       ${CMAKE_INSTALL_DATADIR}/bash-completion/completions/lagline)

set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/lagline)
install(FILES README.md packaging/THIRD-PARTY.md DESTINATION ${doc_dir})
install(DIRECTORY docs DESTINATION ${doc_dir})
if(LAGLINE_LICENCES)
  install(DIRECTORY ${LAGLINE_LICENCES}/ DESTINATION ${doc_dir}/licences)
else()
  foreach(package libboost-dev libboost1.81-dev libcereal-dev libcli11-dev libfmt-dev libiberty-dev
                  libprotozero-dev libzstd-dev libdw-dev zlib1g-dev)
    file(REAL_PATH /usr/share/doc/${package}/copyright licence)
    install(FILES ${licence} DESTINATION ${doc_dir}/licences RENAME ${package} OPTIONAL)
  endforeach()
endif()

if(LAGLINE_BUNDLE_FROM)
  # Not beside the injected library, whose folder may come onto the program's search path. An RPATH
  # goes before LD_LIBRARY_PATH, where a cluster's modules put older versions.
  set(bundle_dir ${LAGLINE_GUEST_DIR}/bundled)
  set_target_properties(lagline PROPERTIES INSTALL_RPATH $ORIGIN/../${bundle_dir}
                                           BUILD_RPATH ${LAGLINE_BUNDLE_FROM})
  target_link_options(lagline PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:--as-needed,--disable-new-dtags,--exclude-libs,ALL)
  install(CODE "
    file(GET_RUNTIME_DEPENDENCIES EXECUTABLES [[$<TARGET_FILE:lagline>]]
         RESOLVED_DEPENDENCIES_VAR needed
         PRE_EXCLUDE_REGEXES [[^(ld-|lib(c|m|dl|rt|pthread)\\.so)]])
    file(INSTALL \${needed} DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${bundle_dir}\"
         TYPE SHARED_LIBRARY FOLLOW_SYMLINK_CHAIN)")
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME lagline)
set(CPACK_PACKAGE_FILE_NAME lagline-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Lagline project")
set(CPACK_PACKAGE_DESCRIPTION
    "A profiler for unmodified MPI, CUDA, Kokkos and threaded programs. It names the
rank, the time, the cause and the seconds lost, and needs no root.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Opened at run time, for the names of CPU counters.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libpfm4)
# For programs that link the fatbin library.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libiberty-dev, liblz4-dev, libzstd-dev")
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME lagline-${PROJECT_VERSION})
set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|lagline-|\\.git$|\\.git/)" __pycache__)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
