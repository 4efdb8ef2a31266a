# The loader on made-up installs, the backend on the doubles, and real NVIDIA code where it is found.

add_library(cuda_sample MODULE sample_library.c)
add_library(cuda_support STATIC folder.c fused_case.c machine_code.c rig.c)
target_link_libraries(cuda_support PUBLIC test_doubles)
target_compile_definitions(cuda_support PUBLIC SAMPLE_LIBRARY="$<TARGET_FILE:cuda_sample>")
add_dependencies(cuda_support cuda_sample)
runnel_cmocka_tests(cuda_support)

set(hints ENV CUDA_HOME ENV CUDA_PATH ENV CONDA_PREFIX /usr/local/cuda /opt/cuda)
set(includes)
foreach(header cuda.h cuda_runtime_api.h crt/host_defines.h cublas_v2.h cudnn.h curand.h nvrtc.h)
  string(MAKE_C_IDENTIFIER "RUNNEL_FOLDER_OF_${header}" folder)
  find_path(${folder} ${header} HINTS ${hints}
    PATH_SUFFIXES include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
  mark_as_advanced(${folder})
  if(NOT ${folder})
    return()
  endif()
  list(APPEND includes ${${folder}})
endforeach()

add_library(cuda_declarations OBJECT declarations.c)
target_include_directories(cuda_declarations PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(cuda_declarations SYSTEM PRIVATE ${includes})
target_compile_options(cuda_declarations PRIVATE -Wno-deprecated-declarations)
target_link_libraries(cuda_toolkit_test PRIVATE cuda_declarations)
target_compile_definitions(cuda_toolkit_test PRIVATE HAVE_CUDA_HEADERS)
