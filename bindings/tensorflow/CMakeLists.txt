# The drop-in libtensorflow. It and its headers go in folders named runnel, so that they never
# replace or hide the real ones. The build tree has the same two folders, under tensorflow/.
file(GLOB sources CONFIGURE_DEPENDS *.c)
set(library_dir ${PROJECT_BINARY_DIR}/tensorflow/lib)
set(include_dir ${PROJECT_BINARY_DIR}/tensorflow/include)

add_library(runnel_tensorflow_objects OBJECT ${sources})
target_include_directories(runnel_tensorflow_objects PRIVATE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(runnel_tensorflow_objects PRIVATE _POSIX_C_SOURCE=200809L)
set_target_properties(runnel_tensorflow_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
runnel_strict(runnel_tensorflow_objects)

add_library(runnel_tensorflow SHARED $<TARGET_OBJECTS:runnel_tensorflow_objects>)
target_include_directories(runnel_tensorflow INTERFACE ${include_dir})
target_link_libraries(runnel_tensorflow PRIVATE runnel Threads::Threads)
target_link_options(runnel_tensorflow PRIVATE LINKER:-Bsymbolic-functions
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libtensorflow.map)
set_target_properties(runnel_tensorflow PROPERTIES
  OUTPUT_NAME tensorflow SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${library_dir} INSTALL_RPATH "$ORIGIN/..")

# Some programs also link the real library's second half.
file(MAKE_DIRECTORY ${library_dir})
set(links ${library_dir}/libtensorflow_framework.so ${library_dir}/libtensorflow_framework.so.2)
foreach(link ${links})
  file(CREATE_LINK libtensorflow.so.2 ${link} SYMBOLIC)
endforeach()

# TensorFlow spreads the API over several headers, each of which here includes the one.
configure_file(c_api.h ${include_dir}/tensorflow/c/c_api.h COPYONLY)
configure_file(unimplemented.inc ${include_dir}/tensorflow/c/unimplemented.inc COPYONLY)
foreach(header eager/c_api tf_attrtype tf_buffer tf_datatype tf_status tf_tensor tf_tstring)
  file(GENERATE OUTPUT ${include_dir}/tensorflow/c/${header}.h
       CONTENT "#include <tensorflow/c/c_api.h>\n")
endforeach()

if(RUNNEL_INSTALL)
  install(TARGETS runnel_tensorflow DESTINATION ${CMAKE_INSTALL_LIBDIR}/runnel)
  install(FILES ${links} DESTINATION ${CMAKE_INSTALL_LIBDIR}/runnel)
  install(DIRECTORY ${include_dir}/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/runnel)
endif()
