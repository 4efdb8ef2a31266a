# The GraphDef importer. scripts/check-keras runs live/, which needs TensorFlow.
add_library(graphdef_sketch STATIC sketch.c)
target_link_libraries(graphdef_sketch PUBLIC test_doubles)
runnel_cmocka_tests(graphdef_sketch)

# Small frozen graphs that were made after public bug reports, with TensorFlow's results.
file(GLOB reports CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/reports/*)
runnel_command_test(reports graphdef_cases_test ${reports})

# Small SavedModels with state, tables and slices, which live/saved_models.py wrote.
file(GLOB saved CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/saved/*)
runnel_command_test(saved graphdef_cases_test ${saved})
