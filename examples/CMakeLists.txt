# Each example is one file, and a program of the same name.
foreach(source hello.c build_graph.c linear_regression.c generate.c fashion/classify.c custom_op/cholesky.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE runnel::runnel)
  runnel_strict(${name})
  runnel_program(${name})
endforeach()
if(UNIX)
  target_link_libraries(cholesky PRIVATE m)
endif()

find_package(JPEG 62)
if(JPEG_FOUND AND RUNNEL_FORMATS) # it reads an ONNX model
  add_executable(classify_photo classify_photo.c)
  target_link_libraries(classify_photo PRIVATE runnel::runnel JPEG::JPEG)
  runnel_strict(classify_photo)
endif()
