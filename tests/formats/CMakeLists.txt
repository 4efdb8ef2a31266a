# What the importers share.
runnel_cmocka_tests(test_support)
