# Compiler options for the CPU backend.

# Only avx2.c and avx512.c are compiled for wider instruction sets, and isa.c asks the processor
# before anything calls them. On other architectures they compile to nothing.
include(CheckCSourceCompiles)
check_c_source_compiles("#include \"${CMAKE_CURRENT_LIST_DIR}/compiler.h\"
  int main(void) { return RN_CPU_X86_64; }" RUNNEL_X86_64)

if(RUNNEL_X86_64 AND MSVC)
  set(avx2_options /arch:AVX2)
  set(avx512_options /arch:AVX512)
elseif(RUNNEL_X86_64)
  set(avx2_options -mavx2 -mfma -mf16c)
  set(avx512_options ${avx2_options} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
  # zig turns off every feature that is not asked for, and LLVM 18 to 20 count 512-bit vectors as a
  # feature of their own.
  if(CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION MATCHES "^(18|19|20)\\.")
    list(APPEND avx512_options -mevex512)
  endif()
  # Without optimisation, GCC's own macro for _mm512_roundscale_ps draws this warning.
  list(APPEND avx512_options $<$<CONFIG:Debug>:-Wno-sign-conversion>)
endif()
foreach(isa avx2 avx512)
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/simd/${isa}.c
               APPEND PROPERTY COMPILE_OPTIONS ${${isa}_options})
endforeach()

# Kernels copy elements as integers of the same width, whatever their type, and run with
# floating-point traps off.
if(NOT MSVC)
  file(GLOB_RECURSE cpu_sources ${CMAKE_CURRENT_LIST_DIR}/*.c)
  set_property(SOURCE ${cpu_sources}
               APPEND PROPERTY COMPILE_OPTIONS -fno-strict-aliasing -fno-trapping-math)
endif()

# The kernels say what to unroll, so GCC's -O3 would only make them larger.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  set_property(SOURCE ${cpu_sources} APPEND PROPERTY COMPILE_OPTIONS
               "$<$<CONFIG:Release>:-O2;-ftree-vectorize;-fvect-cost-model=dynamic>")
endif()

# With sanitizers, the unrolled kernels would take minutes to compile.
if(RUNNEL_SANITIZE AND NOT MSVC)
  file(GLOB simd_sources ${CMAKE_CURRENT_LIST_DIR}/simd/*.c)
  set_property(SOURCE ${simd_sources} APPEND PROPERTY COMPILE_OPTIONS -O1 -DRN_CPU_SMALL_CODE)
endif()
