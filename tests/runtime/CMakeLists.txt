runnel_cmocka_tests()
target_link_libraries(runtime_out_of_memory_test PRIVATE graphdef_sketch)
target_link_options(runtime_out_of_memory_test PRIVATE
  -Wl,--wrap=malloc -Wl,--wrap=calloc -Wl,--wrap=realloc -Wl,--wrap=free)
if(RUNNEL_SANITIZE)
  target_compile_definitions(runtime_steady_test PRIVATE SANITIZED)
endif()

# These are tests of the CPU, also on a machine that has a GPU.
get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT RUNNEL_DISABLE=cuda)
