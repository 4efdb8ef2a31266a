runnel_cmocka_tests()
