# librunnel, shared and static, from one set of objects.
find_package(Threads REQUIRED)

set(folders base tensor ops graph devices runtime)
if(RUNNEL_FORMATS)
  list(APPEND folders formats)
  set_property(SOURCE graph/load.c APPEND PROPERTY COMPILE_DEFINITIONS RN_HAVE_FORMATS)
endif()

runnel_sources(sources ${folders})
add_library(runnel_objects OBJECT ${sources})
target_include_directories(runnel_objects PRIVATE . include)
target_compile_definitions(runnel_objects PRIVATE RN_BUILDING)
set_target_properties(runnel_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
runnel_strict(runnel_objects)
runnel_embed(rn_library ${PROJECT_SOURCE_DIR}/graph/library/layers.rnl)
if(RUNNEL_TESTS)
  set_property(SOURCE runtime/compiler/compile.c APPEND PROPERTY COMPILE_DEFINITIONS RN_VERIFY_IR=1)
endif()

# Time goes on the CPU's kernels and on walking a plan; the rest is better small.
if(NOT MSVC)
  # A tiny run is a few hundred instructions, and its time moved by 7% with where they were linked.
  set(launch_sources ${sources})
  list(FILTER launch_sources INCLUDE REGEX "/devices/cpu/|/runtime/executor/")
  if(RUNNEL_SMALL) # only the innermost loops are padded
    list(FILTER launch_sources INCLUDE REGEX "/simd/(avx|neon)")
  endif()
  set_property(SOURCE ${launch_sources} APPEND PROPERTY COMPILE_OPTIONS
               -falign-functions=64 -falign-loops=32)
  list(FILTER sources EXCLUDE REGEX "/devices/cpu/")
  set(small -Os -fno-omit-frame-pointer -ffunction-sections -fdata-sections)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND small -malign-data=abi)
  endif()
  # Debuggers and profilers follow the frame pointers there, and the tables would be 130 KB.
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    list(APPEND small -fno-asynchronous-unwind-tables -fno-unwind-tables)
  endif()
  set(quick "^(runtime/|devices/group)")
  if(RUNNEL_SMALL)
    set(quick "^runtime/(executor/(executor|steps|feeds|fetches|slots)|resources/context|session)")
  endif()
  foreach(source ${sources})
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
    set(level ${small})
    if(name MATCHES "${quick}" AND NOT name MATCHES "/rewrite/")
      set(level -O2)
    endif()
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS "$<$<CONFIG:Release>:${level}>")
  endforeach()
endif()

# A backend may have settings of its own, and so may the formats.
file(GLOB own_settings CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/devices/*/build.cmake)
if(RUNNEL_FORMATS)
  file(GLOB format_settings CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/formats/build.cmake)
  list(APPEND own_settings ${format_settings})
endif()
foreach(settings ${own_settings})
  include(${settings})
endforeach()

add_library(runnel SHARED $<TARGET_OBJECTS:runnel_objects>)
add_library(runnel_static STATIC $<TARGET_OBJECTS:runnel_objects>)
set_target_properties(runnel PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(runnel_static PROPERTIES OUTPUT_NAME runnel)
if(WIN32)
  set_target_properties(runnel PROPERTIES PREFIX "")
elseif(NOT APPLE)
  set(version_script ${PROJECT_SOURCE_DIR}/cmake/runnel.map)
  target_link_options(runnel PRIVATE LINKER:--version-script=${version_script})
  set_target_properties(runnel PROPERTIES LINK_DEPENDS ${version_script})
endif()
if(MSVC) # runnel.lib is the DLL's
  set_target_properties(runnel_static PROPERTIES OUTPUT_NAME runnel_static)
endif()

foreach(library runnel runnel_static)
  add_library(runnel::${library} ALIAS ${library})
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE
    ${CMAKE_THREAD_LIBS_INIT} ${CMAKE_DL_LIBS} $<$<BOOL:${UNIX}>:m>)
endforeach()
