runnel_cmocka_tests()
if(RUNNEL_SANITIZE)
  target_compile_definitions(runtime_steady_test PRIVATE SANITIZED)
endif()

# These are tests of the CPU, also on a machine that has a GPU.
get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT RUNNEL_DISABLE=cuda)
