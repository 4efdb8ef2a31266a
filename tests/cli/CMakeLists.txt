add_executable(runnel_without_libraries ${RUNNEL_CLI_OPTIONAL_PARTS})
target_link_libraries(runnel_without_libraries PRIVATE runnel_cli_objects)

file(GLOB scripts CONFIGURE_DEPENDS *_test.sh)
foreach(script ${scripts})
  get_filename_component(stem ${script} NAME_WE)
  string(REGEX REPLACE "_test$" "" name ${stem})
  runnel_command_test(${name} bash ${script} $<TARGET_FILE_DIR:runnel_cli>)
endforeach()
