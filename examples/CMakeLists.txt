# Each example is one file, and a program of the same name.
foreach(source hello.c build_graph.c linear_regression.c fashion/classify.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE runnel::runnel)
  runnel_strict(${name})
  runnel_program(${name})
endforeach()
