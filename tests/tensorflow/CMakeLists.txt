# The drop-in libtensorflow, through TensorFlow's C API alone.
if(NOT TARGET runnel_tensorflow)
  return()
endif()

add_executable(tensorflow_client client.c)
target_compile_definitions(tensorflow_client PRIVATE _GNU_SOURCE)
target_link_libraries(tensorflow_client PRIVATE runnel_tensorflow)
runnel_command_test(client bash ${CMAKE_CURRENT_SOURCE_DIR}/client_test.sh
  $<TARGET_FILE:tensorflow_client> $<TARGET_FILE:runnel_tensorflow>)

# These link its objects with the static library, so that allocations can be failed in both.
runnel_cmocka_tests(runnel_tensorflow_objects fault_injection)
