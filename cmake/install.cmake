# What `cmake --install` lays out. Nothing in it names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)

install(TARGETS runnel runnel_static EXPORT runnel)
install(FILES include/runnel.h TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
set(RUNNEL_LICENCES "" CACHE PATH "A folder of the licences of statically linked libraries, to install")
if(RUNNEL_LICENCES)
  install(DIRECTORY ${RUNNEL_LICENCES}/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences)
endif()
if(TARGET runnel_cli)
  install(TARGETS runnel_cli)
endif()
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/runnel PATTERN CMakeLists.txt EXCLUDE)

# The program writes its own manual page and completion, wherever it can be run.
function(runnel_install_help flag file destination)
  set(written ${PROJECT_BINARY_DIR}/runnel.${flag})
  add_custom_command(OUTPUT ${written} DEPENDS runnel_cli
    COMMAND runnel_cli help --${flag} > ${written} VERBATIM)
  add_custom_target(runnel_${flag} ALL DEPENDS ${written})
  install(FILES ${written} DESTINATION ${destination} RENAME ${file})
endfunction()

if(TARGET runnel_cli AND UNIX AND (CMAKE_CROSSCOMPILING_EMULATOR OR NOT CMAKE_CROSSCOMPILING))
  runnel_install_help(man runnel.1 ${CMAKE_INSTALL_MANDIR}/man1)
  runnel_install_help(completion runnel ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

# The library depends on no other package, so its exported targets are the whole configuration.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/runnel)
install(EXPORT runnel NAMESPACE runnel:: FILE runnelConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(runnelConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/runnelConfigVersion.cmake DESTINATION ${package_dir})

function(runnel_install_pc_file folder name)
  set(prefix ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${prefix})
  string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
  file(RELATIVE_PATH prefix_to_lib ${prefix} ${CMAKE_INSTALL_FULL_LIBDIR})
  file(RELATIVE_PATH prefix_to_include ${prefix} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

  set(private_libs ${CMAKE_DL_LIBS})
  if(UNIX)
    list(APPEND private_libs m)
  endif()
  list(TRANSFORM private_libs PREPEND -l)
  list(APPEND private_libs ${CMAKE_THREAD_LIBS_INIT})
  list(JOIN private_libs " " private_libs)
  configure_file(${folder}/${name}.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

runnel_install_pc_file(cmake runnel)
if(TARGET runnel_tensorflow)
  runnel_install_pc_file(bindings/tensorflow runnel-tensorflow)
endif()
