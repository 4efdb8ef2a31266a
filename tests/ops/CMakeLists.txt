add_library(ops_test_support STATIC expression.c gradient_cases.c rows.c
  ${PROJECT_SOURCE_DIR}/cli/commands/selftest/cases.c)
target_link_libraries(ops_test_support PUBLIC test_support)
runnel_cmocka_tests(ops_test_support)

if(TARGET runnel_cli)
  set(parts common.c commands/selftest/values.c io/escape.c io/posix/system.c io/tensors.c
    ui/console.c)
  list(TRANSFORM parts PREPEND ${PROJECT_SOURCE_DIR}/cli/)
  add_library(ops_cli_parts STATIC ${parts})
  target_link_libraries(ops_cli_parts PUBLIC test_support)
  # clang-tidy would check them twice in one process, which breaks its va_list check.
  set_target_properties(ops_cli_parts PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_executable(ops_selftest_values_test selftest_values.c)
  target_link_libraries(ops_selftest_values_test PRIVATE ops_cli_parts)
  runnel_command_test(selftest_values ops_selftest_values_test)
  runnel_command_test(commands bash ${CMAKE_CURRENT_SOURCE_DIR}/commands_test.sh
    $<TARGET_FILE:runnel_cli>)
endif()
