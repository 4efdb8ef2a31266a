# Compiler options for the CPU backend.

# Only the files in simd/ are compiled for wider instruction sets, and isa.c asks the processor
# before anything calls them. On other architectures they compile to nothing.
include(CheckCCompilerFlag)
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

# The 8-bit dot products. AVX-VNNI is left out where the compiler is too old for it.
set(integer_avx2_options ${avx2_options})
set(integer_avx_vnni_options ${avx2_options})
set(integer_avx512_vnni_options ${avx512_options})
if(RUNNEL_X86_64 AND NOT MSVC)
  check_c_compiler_flag(-mavxvnni RUNNEL_AVX_VNNI)
  list(APPEND integer_avx2_options -mbmi -mpopcnt)
  list(APPEND integer_avx_vnni_options $<$<BOOL:${RUNNEL_AVX_VNNI}>:-mavxvnni>)
  list(APPEND integer_avx512_vnni_options -mavx512vnni)
endif()
# Or GCC would work out where each short run ends, which takes longer than keeping count.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  list(APPEND integer_avx2_options -fno-tree-scev-cprop)
endif()
if(RUNNEL_AVX_VNNI OR (RUNNEL_X86_64 AND MSVC))
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/isa.c
                      ${CMAKE_CURRENT_LIST_DIR}/simd/integer/avx_vnni.c
               APPEND PROPERTY COMPILE_DEFINITIONS RN_CPU_AVX_VNNI)
endif()
check_c_source_compiles("#include \"${CMAKE_CURRENT_LIST_DIR}/compiler.h\"
  #ifndef __ARM_FEATURE_DOTPROD
  int main(void) { return RN_CPU_ARM64; }
  #endif" RUNNEL_BASELINE_ARM64)
if(RUNNEL_BASELINE_ARM64)
  set(integer_neon_dot_options -march=armv8.2-a+dotprod)
endif()
foreach(isa avx2 avx_vnni avx512_vnni neon_dot)
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/simd/integer/${isa}.c
               APPEND PROPERTY COMPILE_OPTIONS ${integer_${isa}_options})
endforeach()

# The products of bf16, where the compiler knows their instructions.
if(RUNNEL_X86_64 AND NOT MSVC AND NOT RUNNEL_SMALL)
  set(bf16_isa avx512)
  set(bf16_options ${avx512_options} -mavx512bf16)
  check_c_compiler_flag(-mavx512bf16 RUNNEL_BF16)
elseif(RUNNEL_BASELINE_ARM64)
  set(bf16_isa neon)
  set(bf16_options -march=armv8.2-a+bf16)
  check_c_compiler_flag(${bf16_options} RUNNEL_BF16)
endif()
if(bf16_isa AND RUNNEL_BF16)
  string(TOUPPER RN_CPU_${bf16_isa}_BF16 bf16_macro)
  set(bf16_source ${CMAKE_CURRENT_LIST_DIR}/simd/bf16/${bf16_isa}_bf16.c)
  set_property(SOURCE ${bf16_source} APPEND PROPERTY COMPILE_OPTIONS ${bf16_options})
  set_property(SOURCE ${bf16_source} ${CMAKE_CURRENT_LIST_DIR}/isa.c
               APPEND PROPERTY COMPILE_DEFINITIONS ${bf16_macro})
endif()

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

# The portable loops are many, so each has just one vector loop and one scalar loop for the rest.
set(portable ${CMAKE_CURRENT_LIST_DIR}/simd/portable)
set_property(SOURCE ${portable}/avx2.c APPEND PROPERTY COMPILE_OPTIONS ${avx2_options})
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  set_property(SOURCE ${portable}/avx2.c ${portable}/baseline.c APPEND PROPERTY COMPILE_OPTIONS
               --param=vect-epilogues-nomask=0 --param=max-completely-peel-times=0
               -falign-functions=1 -falign-jumps=1 -fno-jump-tables
               $<$<PLATFORM_ID:Linux>:-fno-asynchronous-unwind-tables>)
endif()
set_property(SOURCE ${portable}/baseline.c ${CMAKE_CURRENT_LIST_DIR}/elementwise/loops.c
             APPEND PROPERTY COMPILE_OPTIONS "$<$<C_COMPILER_ID:GNU>:-falign-functions=1;-falign-loops=1>")

# A small library has one set of wide kernels. The portable ones, which only old processors then run,
# are neither unrolled nor specialised.
if(RUNNEL_SMALL AND NOT MSVC)
  set(simd ${CMAKE_CURRENT_LIST_DIR}/simd)
  set_property(SOURCE ${simd}/avx512.c ${simd}/integer/avx512_vnni.c PROPERTY HEADER_FILE_ONLY ON)
  set_property(SOURCE ${CMAKE_CURRENT_LIST_DIR}/isa.c ${CMAKE_CURRENT_LIST_DIR}/device.c
               APPEND PROPERTY COMPILE_DEFINITIONS RN_CPU_WITHOUT_AVX512)
  if(CMAKE_SYSTEM_NAME STREQUAL Linux)
    set_property(SOURCE ${cpu_sources} APPEND PROPERTY COMPILE_OPTIONS -fno-asynchronous-unwind-tables)
  endif()
  if(RUNNEL_X86_64)
    set_property(SOURCE ${simd}/plain.c ${portable}/baseline.c
                 APPEND PROPERTY COMPILE_OPTIONS -Os -DRN_CPU_SMALL_CODE)
  endif()
endif()

# With sanitizers, the unrolled kernels would take minutes to compile.
if(RUNNEL_SANITIZE AND NOT MSVC)
  file(GLOB_RECURSE simd_sources ${CMAKE_CURRENT_LIST_DIR}/simd/*.c)
  set_property(SOURCE ${simd_sources} APPEND PROPERTY COMPILE_OPTIONS -O1 -DRN_CPU_SMALL_CODE)
endif()
