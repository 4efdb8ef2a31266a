# The GraphDef importer. scripts/check-keras runs live/, which needs TensorFlow.
add_library(graphdef_sketch STATIC sketch.c)
target_link_libraries(graphdef_sketch PUBLIC test_doubles)
runnel_cmocka_tests(graphdef_sketch)
