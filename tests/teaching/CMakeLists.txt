runnel_cmocka_tests(test_doubles)

# The command line, with a model whose names no file format of ours could give.
add_executable(runnel_with_odd_names odd_names.c ${RUNNEL_CLI_OPTIONAL_PARTS})
target_link_libraries(runnel_with_odd_names PRIVATE runnel_cli_objects)
target_link_options(runnel_with_odd_names PRIVATE -Wl,--wrap=rn_graph_load_with)

foreach(name place page calibration cards large)
  runnel_command_test(${name} ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py
    $<TARGET_FILE_DIR:runnel_cli>)
endforeach()
