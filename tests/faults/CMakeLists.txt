# Each allocation and each call on a file fails in turn. The calls into CUDA do so in ../gpu.
if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
  return()
endif()
add_library(fault_injection OBJECT inject.c)
target_link_libraries(fault_injection PUBLIC test_support)
foreach(name malloc calloc realloc free mmap munmap open close read pread write fstat fsync rename
             realpath pthread_create)
  target_link_options(fault_injection INTERFACE LINKER:--wrap=${name})
endforeach()
runnel_cmocka_tests(fault_injection graphdef_sketch)

get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES ENVIRONMENT "RUNNEL_DISABLE=cuda;RUNNEL_LOG=off")
