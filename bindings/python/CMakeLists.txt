# The extension module of the Python package. pyproject.toml builds it, with the command.
find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

runnel_sources(sources ${CMAKE_CURRENT_SOURCE_DIR}/native)
Python_add_library(runnel_python MODULE WITH_SOABI ${sources})
set_target_properties(runnel_python PROPERTIES OUTPUT_NAME _native C_VISIBILITY_PRESET hidden)
target_include_directories(runnel_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(runnel_python PRIVATE runnel_static Python::NumPy)
runnel_strict(runnel_python)
# Another runnel in the same process must not be mixed up with this one.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(runnel_python PRIVATE LINKER:--exclude-libs,ALL)
endif()

if(SKBUILD)
  install(TARGETS runnel_python LIBRARY DESTINATION runnel COMPONENT python)
  install(FILES ${RUNNEL_PICTURE} DESTINATION runnel COMPONENT python)
  install(TARGETS runnel_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  if(TARGET runnel_mpi)
    install(TARGETS runnel_mpi LIBRARY DESTINATION ${SKBUILD_DATA_DIR}/${CMAKE_INSTALL_LIBDIR}
            COMPONENT python)
  endif()
endif()
