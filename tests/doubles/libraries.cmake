# Builds the library of state that the doubles share, and the five libraries once for each release.

add_library(doubles_settings INTERFACE)
target_include_directories(doubles_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_include_directories(doubles_settings SYSTEM INTERFACE ${cuda_includes})
target_compile_definitions(doubles_settings INTERFACE _GNU_SOURCE
  DBL_CACHE="${doubles_dir}/cache" DBL_CXX="${RUNNEL_DOUBLES_CXX}"
  DBL_MACHINE="libcuda-doubles.so")
target_compile_options(doubles_settings INTERFACE
  -fno-strict-aliasing
  -Wall -Wextra -Wshadow -Wno-deprecated-declarations -Wno-missing-field-initializers
  $<$<BOOL:${RUNNEL_WERROR}>:-Werror>)

file(GLOB machine_sources CONFIGURE_DEPENDS machine/*.c)
add_library(doubles_machine SHARED ${machine_sources})
target_link_libraries(doubles_machine PRIVATE doubles_settings Threads::Threads ${CMAKE_DL_LIBS} m)
# It stays loaded after every dlclose, so that it can look for leaks at exit.
target_link_options(doubles_machine PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
set_target_properties(doubles_machine PROPERTIES
  OUTPUT_NAME cuda-doubles LIBRARY_OUTPUT_DIRECTORY ${doubles_dir})
# These run for each load and store of a kernel, on fibers' stacks that sanitizers do not know.
set_source_files_properties(machine/access.c machine/fiber.c machine/launch.c machine/pinned.c
  machine/ptx.c machine/array.c PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-O2")
# Kernels that an earlier build compiled may not match the new library, so they are removed.
add_custom_command(TARGET doubles_machine POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E remove_directory ${doubles_dir}/cache)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS nvrtc/prelude.cuh)
file(READ nvrtc/prelude.cuh prelude HEX)
string(REGEX REPLACE "(..)" "0x\\1," prelude "${prelude}")
file(GENERATE OUTPUT prelude.inc CONTENT "${prelude}\n")

foreach(library driver cublas cublas_lt cudnn curand nvrtc)
  file(GLOB sources CONFIGURE_DEPENDS ${library}.c ${library}/*.c)
  add_library(doubles_${library} OBJECT ${sources})
  target_include_directories(doubles_${library} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(doubles_${library} PRIVATE doubles_settings)
  set_target_properties(doubles_${library} PROPERTIES POSITION_INDEPENDENT_CODE ON)
endforeach()
target_sources(doubles_cublas_lt PRIVATE cublas/product.c)

# Adds libNAME.so.SUFFIX to the calling release, as the target doubles_RELEASE_NAME. Without
# objects it is a companion, which holds only its release.
function(doubles_library name suffix)
  set(target doubles_${release}_${name})
  add_library(${target} SHARED $<TARGET_OBJECTS:doubles_${release}>)
  # A copy of it in another folder must still find the shared state, but not its old companions.
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX .so.${suffix} LIBRARY_OUTPUT_DIRECTORY ${doubles_dir}/${release}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN;${doubles_dir}")
  if(ARGN)
    target_link_libraries(${target} PRIVATE ${ARGN} doubles_machine ${CMAKE_DL_LIBS} m)
    target_link_options(${target} PRIVATE LINKER:-Bsymbolic) # two releases may share a process
  endif()
  add_dependencies(doubles ${target})
endfunction()

function(doubles_release release cuda cublas cudnn curand)
  add_library(doubles_${release} OBJECT release.c)
  target_link_libraries(doubles_${release} PRIVATE doubles_settings)
  set_target_properties(doubles_${release} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  foreach(library cuda cublas cudnn curand)
    string(TOUPPER ${library} macro)
    string(REPLACE . , numbers ${${library}})
    string(REGEX MATCH "^[0-9]+" ${library}_major ${${library}})
    target_compile_definitions(doubles_${release} PRIVATE DBL_${macro}=${numbers})
  endforeach()

  doubles_library(cuda 1 doubles_driver)
  doubles_library(cublasLt ${cublas_major} doubles_cublas_lt)
  doubles_library(cublas ${cublas_major} doubles_cublas -Wl,--no-as-needed
                  doubles_${release}_cublasLt)
  doubles_library(curand ${curand_major} doubles_curand)
  doubles_library(nvrtc ${release} doubles_nvrtc)
  doubles_library(nvrtc-builtins ${cuda})
  doubles_library(cudnn ${cudnn_major} doubles_cudnn)
  foreach(part ${cudnn_${cudnn_major}_parts})
    doubles_library(cudnn_${part} ${cudnn_major})
  endforeach()
endfunction()

set(cudnn_8_parts ops_infer ops_train cnn_infer cnn_train adv_infer adv_train)
set(cudnn_9_parts graph ops cnn adv heuristic engines_precompiled engines_runtime_compiled)

#               folder CUDA cuBLAS cuDNN  cuRAND
doubles_release(11.2   11.2 11.4.1 8.1.1  10.2.3)
doubles_release(12     12.4 12.4.5 9.1.0  10.3.5)
doubles_release(13     13.0 13.1.0 9.19.0 10.4.0)

set(exports_11_2 ${CMAKE_CURRENT_SOURCE_DIR}/driver/11.2.map)
target_link_options(doubles_11.2_cuda PRIVATE LINKER:--version-script=${exports_11_2})
set_target_properties(doubles_11.2_cuda PROPERTIES LINK_DEPENDS ${exports_11_2})
