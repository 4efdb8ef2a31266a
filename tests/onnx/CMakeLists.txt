# The ONNX importer: ONNX's own suite, public models, and small models written here.
add_library(onnx_writer STATIC writer.c carried.c)
target_link_libraries(onnx_writer PUBLIC test_support)
runnel_cmocka_tests(onnx_writer test_doubles)
