add_library(cpu_support STATIC support.c)

# The AVX-512 and VNNI kernels again, over intrinsics in plain C.
foreach(file avx512 integer/avx_vnni integer/avx512_vnni bf16/avx512_bf16)
  get_filename_component(isa ${file} NAME)
  set(objects cpu_emulated_${isa})
  add_library(${objects} OBJECT ${PROJECT_SOURCE_DIR}/devices/cpu/simd/${file}.c)
  target_include_directories(${objects} PRIVATE
    emulated ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${objects} PRIVATE
    RN_CPU_X86_64=1 RN_CPU_AVX_VNNI RN_CPU_AVX512_BF16 RN_CPU_SMALL_CODE ISA=emulated_${isa})
  target_compile_options(${objects} PRIVATE -O1 -fno-strict-aliasing)
  target_sources(cpu_support PRIVATE $<TARGET_OBJECTS:${objects}>)
endforeach()

target_link_libraries(cpu_support PUBLIC test_support)
runnel_cmocka_tests(cpu_support)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

# A process keeps the first OpenBLAS that it loads, so each kind has a program or a run of its own.
function(counting_openblas name)
  add_library(cpu_${name}_openblas SHARED openblas/counting.c)
  set_target_properties(cpu_${name}_openblas PROPERTIES
    OUTPUT_NAME openblas SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  target_compile_definitions(cpu_${name}_openblas PRIVATE ${ARGN})
  add_executable(cpu_${name}_test openblas/counting_test.c)
  target_link_libraries(cpu_${name}_test PRIVATE cpu_${name}_openblas cpu_support)
  runnel_command_test(${name} cpu_${name}_test)
endfunction()
counting_openblas(counting)
counting_openblas(suffixed SUFFIXED)

# The build with 64-bit integers, under the usual build's name.
find_file(RUNNEL_OPENBLAS64 libopenblas64.so.0
  PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /usr/lib64)
set(disguise ${CMAKE_CURRENT_BINARY_DIR}/disguise)
if(RUNNEL_OPENBLAS64)
  file(MAKE_DIRECTORY ${disguise})
  file(CREATE_LINK ${RUNNEL_OPENBLAS64} ${disguise}/libopenblas.so.0 SYMBOLIC)
endif()
runnel_command_test(openblas64
  ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=${disguise} $<TARGET_FILE:cpu_openblas_test> wide)
