# The whole runtime on the CUDA doubles, through runnel.h and the command line.
add_library(gpu_scene STATIC scene.c)
target_link_libraries(gpu_scene PUBLIC test_doubles)
runnel_cmocka_tests(gpu_scene)

if(NOT TARGET runnel_cli OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()

add_subdirectory(${PROJECT_SOURCE_DIR}/bench/gpu gpu_measure)
set(scripts selftest kernel_cache dump)
if(RUNNEL_EXAMPLES)
  list(APPEND scripts gpu_check)
endif()
foreach(name ${scripts})
  runnel_command_test(${name} ${PROJECT_BINARY_DIR}/doubles/run
    bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh $<TARGET_FILE_DIR:runnel_cli>)
endforeach()
# In a full run it compiles about a thousand kernels.
set_tests_properties(gpu.selftest PROPERTIES TIMEOUT 1800)
