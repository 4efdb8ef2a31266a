# The project's own checks can fail.
runnel_command_test(includes bash ${CMAKE_CURRENT_SOURCE_DIR}/includes_test.sh
  ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/check_includes.py)
runnel_command_test(form bash ${CMAKE_CURRENT_SOURCE_DIR}/form_test.sh
  ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/scripts/check_form.py)
runnel_command_test(setup bash ${CMAKE_CURRENT_SOURCE_DIR}/setup_test.sh)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  runnel_command_test(exports bash ${CMAKE_CURRENT_SOURCE_DIR}/exports_test.sh
    ${PROJECT_SOURCE_DIR}/scripts/check-exports ${CMAKE_C_COMPILER})
endif()
