# One test for each page of the manual, and one of the checker itself.
set(python ${Python3_EXECUTABLE} -B)

runnel_command_test(checker
  ${python} ${CMAKE_CURRENT_SOURCE_DIR}/check_page_test.py ${PROJECT_BINARY_DIR})

file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/*.md
  ${PROJECT_SOURCE_DIR}/docs/*.md ${PROJECT_SOURCE_DIR}/docs/internals/*.md)
foreach(page ${pages})
  string(REGEX REPLACE "^docs/|\\.md$" "" name ${page})
  string(REPLACE "/" "_" name ${name})
  runnel_command_test(${name}
    ${python} ${CMAKE_CURRENT_SOURCE_DIR}/check_page.py ${PROJECT_BINARY_DIR}
    ${PROJECT_SOURCE_DIR}/${page})
endforeach()
