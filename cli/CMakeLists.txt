# The program `runnel`. Only two files depend on libraries, so a test can link the rest without them.
runnel_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
list(FILTER sources EXCLUDE REGEX "/(compression|picture/decode|plugin)\\.c$")
add_library(runnel_cli_objects OBJECT ${sources})
target_include_directories(runnel_cli_objects PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(runnel_cli_objects PUBLIC runnel_static $<$<BOOL:${UNIX}>:m>)
runnel_strict(runnel_cli_objects)

add_executable(runnel_cli io/compression.c io/picture/decode.c)
set_target_properties(runnel_cli PROPERTIES OUTPUT_NAME runnel)
target_link_libraries(runnel_cli PRIVATE runnel_cli_objects)
runnel_strict(runnel_cli)
runnel_program(runnel_cli)
if(MINGW) # see io/windows/system.c
  target_link_options(runnel_cli PRIVATE LINKER:--wrap=__mingw_vfprintf)
endif()

find_package(ZLIB 1.2.9)
if(ZLIB_FOUND)
  target_compile_definitions(runnel_cli PRIVATE CLI_HAVE_ZLIB)
  target_link_libraries(runnel_cli PRIVATE ZLIB::ZLIB)
else()
  message(STATUS "Without zlib (Debian: zlib1g-dev), runnel will not read .gz and .npz files")
endif()

# stb_image's sums overflow on a damaged JPEG. That may spoil pixels, but must not be undefined.
function(runnel_wrap_picture_arithmetic)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/cli/io/picture/decode.c
               PROPERTY COMPILE_OPTIONS $<$<NOT:$<BOOL:${MSVC}>>:-fwrapv>)
endfunction()

runnel_wrap_picture_arithmetic()
find_path(STB_IMAGE_DIR stb_image.h PATH_SUFFIXES stb)
if(STB_IMAGE_DIR)
  target_compile_definitions(runnel_cli PRIVATE CLI_HAVE_STB_IMAGE)
  target_include_directories(runnel_cli SYSTEM PRIVATE ${STB_IMAGE_DIR})
else()
  message(STATUS "Without stb_image (Debian: libstb-dev), runnel will not read PNG and JPEG files")
endif()

include(commands/train/mpi/build.cmake)
