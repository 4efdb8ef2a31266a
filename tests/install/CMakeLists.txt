# Each way of using runnel from another project.
if(NOT RUNNEL_INSTALL)
  return()
endif()

set(flags "")
if(RUNNEL_SANITIZE)
  set(flags -fsanitize=${RUNNEL_SANITIZE})
endif()

foreach(way layout pkg_config find_package fetch_content)
  runnel_command_test(${way} ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} CFLAGS=${flags}
    "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    bash ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh
    ${way} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${PROJECT_VERSION})
endforeach()
foreach(kind DEB TGZ)
  string(TOLOWER ${kind} name)
  runnel_command_test(${name} ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} CFLAGS=${flags}
    bash ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh ${kind} ${PROJECT_BINARY_DIR})
endforeach()
if(CMAKE_SYSTEM_NAME STREQUAL Linux AND CMAKE_BUILD_TYPE STREQUAL Release AND NOT RUNNEL_SANITIZE)
  runnel_command_test(library bash ${CMAKE_CURRENT_SOURCE_DIR}/library_test.sh
    $<TARGET_FILE:runnel> ${PROJECT_VERSION_MAJOR})
endif()
# Each of these writes the build folder's install manifest.
set_tests_properties(install.layout install.pkg_config install.find_package install.deb install.tgz
  PROPERTIES RESOURCE_LOCK install)
if(RUNNEL_SANITIZE) # it builds a copy with flags of its own, and would only repeat the plain run
  set_tests_properties(install.fetch_content PROPERTIES DISABLED ON)
endif()

# Puts the program in the compilation database, for the linters.
add_library(install_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.c)
target_link_libraries(install_consumer PRIVATE runnel)
