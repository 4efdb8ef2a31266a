# Compiler settings for every target of this project.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(NOT MSVC)
  # A fused multiply-add rounds differently, so it is only ever asked for by name.
  add_compile_options(-ffp-contract=off -fno-math-errno)
endif()

# Only Clang can point out two statements joined by a comma. The rule holds for the tests too.
if(RUNNEL_WERROR AND CMAKE_C_COMPILER_ID MATCHES Clang)
  add_compile_options(-Werror=comma)
endif()

if(RUNNEL_SANITIZE)
  add_compile_options(-fsanitize=${RUNNEL_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${RUNNEL_SANITIZE})
endif()

# The warnings for source, as against tests.
function(runnel_strict target)
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
      $<$<BOOL:${RUNNEL_WERROR}>:-Werror>)
  endif()
  if(CMAKE_C_COMPILER_ID MATCHES Clang) # named constants are enums, whatever they meet
    target_compile_options(${target} PRIVATE -Wno-enum-float-conversion -Wno-enum-enum-conversion)
  endif()
  if(MINGW) # whose own isnan draws this for a double
    target_compile_options(${target} PRIVATE -Wno-float-conversion)
  endif()
endfunction()
