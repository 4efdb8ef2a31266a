# What `cpack` makes of the install: a .zip for Windows, a .tar.gz elsewhere, and on Debian a .deb.
string(TOLOWER "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" platform)
set(CPACK_PACKAGE_FILE_NAME runnel-${PROJECT_VERSION}-${platform})
set(CPACK_PACKAGE_VENDOR "The runnel authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR})
set(CPACK_PACKAGE_DESCRIPTION
  "A C library and a command that run and train tensor graphs on CPUs and\nNVIDIA GPUs.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "/\\.cache/" "/build(-[^/]*)?/")

if(WIN32)
  set(CPACK_GENERATOR ZIP)
else()
  set(CPACK_GENERATOR TGZ)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND EXISTS /etc/debian_version)
  list(APPEND CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/triggers)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

  # dpkg-shlibdeps would make MPI a dependency, for a plugin that few ever open.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include features.h -x c /dev/null
                  OUTPUT_VARIABLE macros)
  string(REGEX MATCH "define __GLIBC_MINOR__ ([0-9]+)" _ "${macros}")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.${CMAKE_MATCH_1})")
  # The names differ between releases of Debian and Ubuntu.
  set(debian_ZLIB zlib1g)
  set(debian_PNG "libpng16-16 | libpng16-16t64")
  set(debian_JPEG libjpeg62-turbo)
  if(TARGET runnel_cli)
    get_directory_property(jpeg_version DIRECTORY cli DEFINITION JPEG_VERSION)
    if(jpeg_version EQUAL 80)
      set(debian_JPEG libjpeg-turbo8)
    endif()
    foreach(package ZLIB PNG JPEG)
      get_directory_property(library DIRECTORY cli DEFINITION ${package}_LIBRARY)
      if(library MATCHES "\\.so") # and so is neither missing nor static
        string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${debian_${package}}")
      endif()
    endforeach()
  endif()
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libopenblas0)
  if(TARGET runnel_mpi)
    set(CPACK_DEBIAN_PACKAGE_SUGGESTS mpi-default-bin)
  endif()
endif()

include(CPack)
