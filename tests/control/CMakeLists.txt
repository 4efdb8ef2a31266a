runnel_cmocka_tests()

# These are tests of the CPU and of simulated GPUs, also on a machine that has a real one.
get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT RUNNEL_DISABLE=cuda)
