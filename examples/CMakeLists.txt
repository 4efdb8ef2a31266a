# Each example is one file, and a program of the same name.
foreach(source hello.c build_graph.c linear_regression.c fashion/classify.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE runnel::runnel)
  runnel_strict(${name})
  runnel_program(${name})
endforeach()

find_path(STB_IMAGE_DIR stb_image.h PATH_SUFFIXES stb)
find_library(STB_LIBRARY stb)
if(STB_IMAGE_DIR AND STB_LIBRARY AND RUNNEL_FORMATS) # it reads an ONNX model
  add_executable(classify_photo classify_photo.c)
  target_include_directories(classify_photo SYSTEM PRIVATE ${STB_IMAGE_DIR})
  target_link_libraries(classify_photo PRIVATE runnel::runnel ${STB_LIBRARY})
  runnel_strict(classify_photo)
endif()
