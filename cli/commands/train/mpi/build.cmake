# librunnel_mpi, which `runnel train` opens under mpirun, by its path from the program's folder.
set(file_name ${CMAKE_SHARED_MODULE_PREFIX}runnel_mpi${CMAKE_SHARED_MODULE_SUFFIX})
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(SOURCE commands/train/group.c APPEND PROPERTY
             COMPILE_DEFINITIONS CLI_MPI_PATH="${bin_to_lib}/${file_name}")

find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(STATUS "Without MPI (Debian: libopenmpi-dev), runnel will not train under mpirun")
  return()
endif()

add_library(runnel_mpi MODULE commands/train/mpi/plugin.c)
target_include_directories(runnel_mpi PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(runnel_mpi PRIVATE MPI::MPI_C)
set_target_properties(runnel_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${bin_to_lib})
runnel_strict(runnel_mpi)
add_dependencies(runnel_cli runnel_mpi)
if(RUNNEL_INSTALL)
  install(TARGETS runnel_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
