# The fuzz targets. Any build replays the inputs that are kept; scripts/fuzz builds the fuzzer.
if(NOT TARGET runnel_cli OR NOT UNIX)
  return()
endif()

# All of the command line, as an archive, so that its `main` stays out.
get_target_property(optional_parts runnel_cli SOURCES)
list(TRANSFORM optional_parts PREPEND ${PROJECT_SOURCE_DIR}/cli/ REGEX "^[^/]")
add_library(fuzz_targets STATIC targets.c model.c ${optional_parts})
runnel_wrap_picture_arithmetic()
target_compile_definitions(fuzz_targets PRIVATE
  _DEFAULT_SOURCE $<TARGET_PROPERTY:runnel_cli,COMPILE_DEFINITIONS>)
target_include_directories(fuzz_targets SYSTEM PRIVATE
  $<TARGET_PROPERTY:runnel_cli,INCLUDE_DIRECTORIES>)
get_target_property(libraries runnel_cli LINK_LIBRARIES)
list(REMOVE_ITEM libraries ZLIB::ZLIB)
find_package(ZLIB QUIET)
target_link_libraries(fuzz_targets PUBLIC ${libraries} $<TARGET_NAME_IF_EXISTS:ZLIB::ZLIB>)

runnel_cmocka_tests(fuzz_targets)

add_library(fuzzer_objects OBJECT fuzzer.c)
target_link_libraries(fuzzer_objects PUBLIC fuzz_targets)
if(RUNNEL_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer $<TARGET_OBJECTS:fuzzer_objects>)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
