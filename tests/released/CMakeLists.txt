# Files and names that users of a release have.
if(TARGET runnel_cli)
  runnel_command_test(files bash ${CMAKE_CURRENT_SOURCE_DIR}/released_test.sh
                      $<TARGET_FILE_DIR:runnel_cli>)
endif()
