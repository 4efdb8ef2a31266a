add_executable(runnel_without_zlib ${PROJECT_SOURCE_DIR}/cli/io/compression.c
                                   ${PROJECT_SOURCE_DIR}/cli/io/picture/decode.c)
target_link_libraries(runnel_without_zlib PRIVATE runnel_cli_objects)

file(GLOB scripts CONFIGURE_DEPENDS *_test.sh)
foreach(script ${scripts})
  get_filename_component(stem ${script} NAME_WE)
  string(REGEX REPLACE "_test$" "" name ${stem})
  runnel_command_test(${name} bash ${script} $<TARGET_FILE_DIR:runnel_cli>)
endforeach()
