# The GraphDef importer. scripts/check-keras runs live/, which needs TensorFlow.
runnel_cmocka_tests(test_doubles)
