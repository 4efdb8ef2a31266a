# The fuzz targets. Any build replays the inputs that are kept; scripts/fuzz builds the fuzzer.
if(NOT TARGET runnel_cli OR NOT UNIX)
  return()
endif()

# All of the command line, as an archive, so that its `main` stays out.
add_library(fuzz_targets STATIC targets.c model.c saved_model.c ${RUNNEL_CLI_OPTIONAL_PARTS})
target_compile_definitions(fuzz_targets PRIVATE
  _DEFAULT_SOURCE RUNNEL_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  $<TARGET_PROPERTY:runnel_cli,COMPILE_DEFINITIONS>)
target_link_libraries(fuzz_targets PUBLIC runnel_cli_objects)
foreach(package ZLIB PNG JPEG) # an imported target is visible only in the folder that finds it
  find_package(${package} QUIET)
  target_link_libraries(fuzz_targets PUBLIC $<TARGET_NAME_IF_EXISTS:${package}::${package}>)
endforeach()

runnel_cmocka_tests(fuzz_targets)

add_library(fuzzer_objects OBJECT fuzzer.c)
target_link_libraries(fuzzer_objects PUBLIC fuzz_targets)
if(RUNNEL_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer $<TARGET_OBJECTS:fuzzer_objects>)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
