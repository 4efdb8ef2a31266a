# Stand-ins for the CUDA libraries, in doubles/RELEASE of the build folder, and their own tests.
#
# A C test links test_doubles and calls use_doubles. A command test runs under doubles/run. Both
# skip, and say why, where the doubles cannot be built.
set(doubles_dir ${PROJECT_BINARY_DIR}/doubles)

find_program(RUNNEL_DOUBLES_CXX NAMES c++ g++ clang++ DOC "Compiles kernels for the CUDA doubles")
# cuDNN and each of the toolkit's libraries may be a package with a folder of its own.
set(cuda_includes)
set(missing_headers)
foreach(header cuda.h cuda_runtime_api.h crt/host_defines.h cublas_v2.h cudnn_graph.h curand.h nvrtc.h)
  string(MAKE_C_IDENTIFIER "RUNNEL_FOLDER_OF_${header}" variable)
  find_path(${variable} ${header} HINTS ENV CUDA_HOME ENV CUDA_PATH ENV CONDA_PREFIX
    PATHS /usr/local/cuda /opt/cuda
    PATH_SUFFIXES include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include targets/sbsa-linux/include)
  mark_as_advanced(${variable})
  if(${variable})
    list(APPEND cuda_includes ${${variable}})
  else()
    list(APPEND missing_headers ${header})
  endif()
endforeach()

set(doubles_absence "")
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  set(doubles_absence "the CUDA doubles are for Linux")
elseif(missing_headers)
  list(JOIN missing_headers ", " names)
  set(doubles_absence "the CUDA doubles need the headers of CUDA 13 and cuDNN 9, and there is no ${names}")
elseif(NOT RUNNEL_DOUBLES_CXX)
  set(doubles_absence "the CUDA doubles need a C++ compiler")
endif()

file(WRITE ${doubles_dir}/absence "${doubles_absence}")
configure_file(run.in ${doubles_dir}/run @ONLY)
add_custom_target(doubles)
add_library(test_doubles STATIC use.c)
target_link_libraries(test_doubles PUBLIC test_support)
target_compile_definitions(test_doubles PUBLIC DOUBLES_DIR="${doubles_dir}")
add_dependencies(test_doubles doubles)

if(doubles_absence)
  target_compile_definitions(test_doubles PRIVATE DOUBLES_ABSENCE="${doubles_absence}")
  runnel_command_test(all ${doubles_dir}/run true)
  return()
endif()

include(libraries.cmake)
target_link_libraries(test_doubles PUBLIC doubles_machine)

# The doubles' own tests call NVIDIA's API directly, as any CUDA program does.
set(linked doubles_13_cuda doubles_13_cublas doubles_13_cublasLt doubles_13_cudnn doubles_13_curand
  doubles_13_nvrtc)
add_library(doubles_program STATIC proof/answer.c proof/fused.c proof/program.c proof/scene.c)
target_link_libraries(doubles_program PUBLIC test_doubles ${linked})
target_include_directories(doubles_program SYSTEM PUBLIC ${cuda_includes})
target_compile_options(doubles_program PUBLIC -Wno-deprecated-declarations)
runnel_cmocka_tests(doubles_program)
