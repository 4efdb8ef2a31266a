# runnel doctor on broken machines, each built in a scratch folder.
runnel_cmocka_tests()

if(NOT TARGET runnel_cli OR NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()

# The command line as an archive, so that only the objects that the test needs are linked.
add_library(doctor_cli_archive STATIC $<TARGET_OBJECTS:runnel_cli_objects>)
add_executable(doctor_rules_test rules.c)
target_link_libraries(doctor_rules_test PRIVATE doctor_cli_archive test_support)
runnel_command_test(rules doctor_rules_test)

# The tests compile this themselves, a fault at a time. Here the linters get to see it.
add_library(doctor_fake OBJECT EXCLUDE_FROM_ALL fake.c)
target_compile_definitions(doctor_fake PRIVATE INIT=100 DRIVER_VERSION=11000 ON_LOAD=0
  PROPERTY=cublasGetProperty MAJOR=12 BUS_REVERSED FIRST_GPU_HELD OTHER_GENERATIONS FORBID_DEVICES)

set(arguments $<TARGET_FILE_DIR:runnel_cli> ${CMAKE_C_COMPILER} ${PROJECT_BINARY_DIR}/doubles)
runnel_command_test(files bash ${CMAKE_CURRENT_SOURCE_DIR}/files_test.sh ${arguments})
foreach(name driver toolkit)
  runnel_command_test(${name} ${PROJECT_BINARY_DIR}/doubles/run
    bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh ${arguments})
endforeach()
