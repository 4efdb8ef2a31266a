# Each folder here with a CMakeLists.txt tests one part of runnel.
if(CMAKE_CROSSCOMPILING)
  set(cmocka cmocka_stand_in)
  add_library(${cmocka} STATIC cross/cmocka.c)
  target_include_directories(${cmocka} PUBLIC cross PRIVATE ${PROJECT_SOURCE_DIR})
else()
  set(cmocka PkgConfig::cmocka)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(test_support PUBLIC
  _DEFAULT_SOURCE RUNNEL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC runnel_static ${cmocka} m Threads::Threads)

# These start first, so that none is left running alone at the end.
set(longest_tests faults.importing gpu.selftest host.endurance install.fetch_content onnx.models
                  train.examples)

# Adds a command as the test FOLDER.NAME. Exit status 77 means skipped.
function(runnel_command_test name)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  add_test(NAME ${folder}.${name} COMMAND ${ARGN})
  set_tests_properties(${folder}.${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
  if(${folder}.${name} IN_LIST longest_tests)
    set_tests_properties(${folder}.${name} PROPERTIES COST 100 TIMEOUT 1500)
  endif()
endfunction()

# Makes each NAME_test.c of the calling folder a program FOLDER_NAME_test, linked with the
# libraries given, and a test.
function(runnel_cmocka_tests)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  file(GLOB sources CONFIGURE_DEPENDS *_test.c)
  foreach(source ${sources})
    get_filename_component(stem ${source} NAME_WE)
    string(REGEX REPLACE "_test$" "" name ${stem})
    add_executable(${folder}_${stem} ${source})
    target_link_libraries(${folder}_${stem} PRIVATE ${ARGN} test_support)
    target_compile_options(${folder}_${stem} PRIVATE $<$<CONFIG:Release>:-O1>) # compiles sooner
    runnel_program(${folder}_${stem})
    runnel_command_test(${name} ${folder}_${stem})
  endforeach()
endfunction()

# Not every test builds for another platform, so scripts/cross asks for its sample by name.
if(CMAKE_CROSSCOMPILING)
  foreach(folder base control convert cpu files graph graphdef onnx ops runtime)
    add_subdirectory(${folder} EXCLUDE_FROM_ALL)
  endforeach()
  add_subdirectory(cross)
  return()
endif()

# What is on PATH may be a wrapper, such as pyenv's, which takes longer to start than Python does.
find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import sys; print(sys.executable)"
  OUTPUT_VARIABLE Python3_EXECUTABLE OUTPUT_STRIP_TRAILING_WHITESPACE)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
