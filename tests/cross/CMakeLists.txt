# The tests of a build for another platform, which scripts/cross runs under its emulator.
if(NOT CMAKE_CROSSCOMPILING)
  return()
endif()

add_library(test_doubles STATIC ../doubles/use.c)
target_link_libraries(test_doubles PUBLIC test_support)
target_compile_definitions(test_doubles PRIVATE DOUBLES_ABSENCE="the CUDA doubles are not cross-built")

add_executable(compare_logits ../examples/compare_logits.c)
target_link_libraries(compare_logits PRIVATE test_support)

# A script for each program lets the shell tests run it by name. Wine reads names by the locale.
set(emulated ${CMAKE_CURRENT_BINARY_DIR}/emulated)
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
foreach(program runnel_cli hello classify compare_logits)
  file(GENERATE OUTPUT ${emulated}/$<TARGET_FILE_BASE_NAME:${program}>
    CONTENT "#!/bin/sh\nLC_ALL=C.UTF-8 exec ${emulator} '$<TARGET_FILE:${program}>' \"$@\"\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endforeach()

function(cross_script_test name script)
  runnel_command_test(${name} bash ${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.sh ${emulated} ${ARGN})
endfunction()

cross_script_test(printing ../cli/printing)
if(NOT WIN32)
  cross_script_test(neon programs 100 "NEON gemm")
  return()
endif()

cross_script_test(without_openblas programs 10000 gemm)
cross_script_test(with_openblas programs 10000 "OpenBLAS sgemm" "${RUNNEL_CONDA_PREFIX}")
cross_script_test(windows windows ${PROJECT_BINARY_DIR} ${CMAKE_C_COMPILER} ${CMAKE_OBJDUMP})
cross_script_test(doctor doctor ${CMAKE_C_COMPILER} ${PROJECT_BINARY_DIR}/wine)
# The doctor's test puts a driver in System32, which any other would open.
set_tests_properties(cross.doctor PROPERTIES RUN_SERIAL ON)

# With no manifest, like a host whose own code page is not UTF-8.
add_executable(cross_platform_test platform_test.c)
target_link_libraries(cross_platform_test PRIVATE test_support)
runnel_command_test(platform cross_platform_test)
