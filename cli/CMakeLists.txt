# The program `runnel`. Only a few files depend on optional libraries, so a test can compile those
# again without the libraries, and link them to the rest.
runnel_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
set(optional_parts io/compression.c io/picture/jpeg.c io/picture/png.c)
list(TRANSFORM optional_parts PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM sources ${optional_parts} ${CMAKE_CURRENT_SOURCE_DIR}/commands/train/mpi/plugin.c)
set(RUNNEL_CLI_OPTIONAL_PARTS ${optional_parts} PARENT_SCOPE)
add_library(runnel_cli_objects OBJECT ${sources})
target_include_directories(runnel_cli_objects PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(runnel_cli_objects PUBLIC runnel_static $<$<BOOL:${UNIX}>:m>)
runnel_strict(runnel_cli_objects)
runnel_embed(cli ${RUNNEL_PICTURE})

add_executable(runnel_cli ${optional_parts})
set_target_properties(runnel_cli PROPERTIES OUTPUT_NAME runnel)
target_link_libraries(runnel_cli PRIVATE runnel_cli_objects)
runnel_strict(runnel_cli)
runnel_program(runnel_cli)
if(MINGW) # see io/windows/system.c
  target_link_options(runnel_cli PRIVATE LINKER:--wrap=__mingw_vfprintf)
endif()

# runnel_cli_may_use(PACKAGE VERSION NAME DEBIAN_PACKAGE FILES): defines CLI_HAVE_PACKAGE if found.
macro(runnel_cli_may_use package version name debian_package files)
  find_package(${package} ${version})
  if(${package}_FOUND)
    target_compile_definitions(runnel_cli PRIVATE CLI_HAVE_${package})
    target_link_libraries(runnel_cli PRIVATE ${package}::${package})
  else()
    message(STATUS "Without ${name} (Debian: ${debian_package}), runnel will not read ${files}")
  endif()
endmacro()

runnel_cli_may_use(ZLIB 1.2.9 zlib zlib1g-dev ".gz and .npz files")
runnel_cli_may_use(PNG 1.6 libpng libpng-dev "PNG files")
runnel_cli_may_use(JPEG 62 libjpeg-turbo libjpeg-dev "JPEG files")

include(commands/train/mpi/build.cmake)
