runnel_cmocka_tests()
runnel_command_test(command bash ${CMAKE_CURRENT_SOURCE_DIR}/command_test.sh
                    $<TARGET_FILE_DIR:runnel_cli>)

# These are tests of the CPU and of simulated GPUs, also on a machine that has a real one.
get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT RUNNEL_DISABLE=cuda)
