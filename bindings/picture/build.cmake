# Assembles the page that draws a placement as one file, and sets RUNNEL_PICTURE to its path. Whoever
# shows it replaces {{scene}} by a Scene of types.d.ts, as JSON in which each "<" is \u003c.

# Sets VARIABLE to the parts of one kind, and then the page's own. The playground takes the parts
# alone, from picture.js and picture.css.
function(runnel_join_picture variable kind)
  set(joined "")
  foreach(part ${ARGN} page)
    if(part STREQUAL page)
      file(WRITE ${PROJECT_BINARY_DIR}/picture.${kind} "${joined}")
    endif()
    set(path ${PROJECT_SOURCE_DIR}/bindings/picture/${part}.${kind})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(READ ${path} text)
    string(APPEND joined "${text}")
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()

runnel_join_picture(picture_script js dom syntax grouping graph charts panels view)
runnel_join_picture(picture_style css theme panels drawings)
set(RUNNEL_PICTURE ${PROJECT_BINARY_DIR}/picture.html)
configure_file(${CMAKE_CURRENT_LIST_DIR}/page.html ${RUNNEL_PICTURE} @ONLY)
