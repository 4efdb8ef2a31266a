# The program `runnel`. Only compression.c depends on zlib, so a test can link the rest without it.
runnel_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
list(FILTER sources EXCLUDE REGEX "/(compression|plugin)\\.c$")
add_library(runnel_cli_objects OBJECT ${sources})
target_include_directories(runnel_cli_objects PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(runnel_cli_objects PUBLIC runnel_static $<$<BOOL:${UNIX}>:m>)
runnel_strict(runnel_cli_objects)

add_executable(runnel_cli formats/compression.c)
set_target_properties(runnel_cli PROPERTIES OUTPUT_NAME runnel)
target_link_libraries(runnel_cli PRIVATE runnel_cli_objects)
runnel_strict(runnel_cli)
runnel_program(runnel_cli)

find_package(ZLIB 1.2.9)
if(ZLIB_FOUND)
  target_compile_definitions(runnel_cli PRIVATE CLI_HAVE_ZLIB)
  target_link_libraries(runnel_cli PRIVATE ZLIB::ZLIB)
else()
  message(STATUS "Without zlib (Debian: zlib1g-dev), runnel will not read .gz and .npz files")
endif()

include(mpi/build.cmake)
