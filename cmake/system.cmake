# What differs from one operating system to the next.
include(CheckCSourceCompiles)

# runnel_sources(VARIABLE FOLDER...): the C files below those folders, but for another system's.
function(runnel_sources variable)
  list(TRANSFORM ARGN APPEND /*.c)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  if(WIN32)
    list(FILTER sources EXCLUDE REGEX "(^|/)posix/")
  else()
    list(FILTER sources EXCLUDE REGEX "(^|/)windows/")
  endif()
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

if(MSVC)
  add_compile_options(/utf-8 /experimental:c11atomics)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
elseif(WIN32)
  enable_language(RC)
  add_compile_definitions(_WIN32_WINNT=0x0A00)
  add_link_options(-static) # or the compiler's own DLLs would be needed
  # GCC takes the stack to be aligned for AVX, which on Windows it is not. This needs binutils 2.38.
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    add_compile_options($<$<COMPILE_LANGUAGE:C>:-Wa,-muse-unaligned-vector-move>)
  endif()
endif()

# On Windows, gives a program UTF-8, and as much stack as it has elsewhere.
function(runnel_program target)
  set(stack_bytes 8388608)
  if(MSVC)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/windows/program.manifest)
    target_link_options(${target} PRIVATE /STACK:${stack_bytes})
  elseif(WIN32)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cmake/windows/program.rc)
    target_link_options(${target} PRIVATE LINKER:--stack,${stack_bytes})
  endif()
endfunction()

# Packed, the relocations of the op tables take 2 KB and not 90. Loading then needs glibc 2.36.
function(runnel_check_packed_relocations)
  set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--fatal-warnings,-z,pack-relative-relocs)
  check_c_source_compiles("#include <features.h>
    int main(void) { return sizeof(char[__GLIBC_PREREQ(2, 36) ? 1 : -1]); }"
    RUNNEL_PACKED_RELOCATIONS)
endfunction()

if(APPLE)
  add_link_options(LINKER:-dead_strip)
  set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG -Wl,-rpath,) # which CMake knows only on a Mac itself
elseif(NOT MSVC)
  add_link_options(LINKER:--gc-sections)
endif()
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  runnel_check_packed_relocations()
  if(RUNNEL_PACKED_RELOCATIONS)
    add_link_options(LINKER:-z,pack-relative-relocs)
  endif()
endif()
