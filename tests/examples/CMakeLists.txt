add_executable(compare_logits compare_logits.c)
target_link_libraries(compare_logits PRIVATE test_support)
add_executable(small_classifier small_classifier.c)
target_link_libraries(small_classifier PRIVATE onnx_writer)

foreach(name programs fashion photo)
  runnel_command_test(${name} bash ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.sh
                      $<TARGET_FILE_DIR:runnel_cli>)
endforeach()
