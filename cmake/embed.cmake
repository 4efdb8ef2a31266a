# runnel_embed(PREFIX FILE...): compiles each text file into the library as a C string. The file
# kernels/fold.cu with the prefix rn_cuda becomes `const char rn_cuda_fold_source[]`. With the
# prefix cli, it goes into the command line instead.
function(runnel_embed prefix)
  set(target runnel_objects)
  if(prefix STREQUAL cli)
    set(target runnel_cli_objects)
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})

  # The strings are arrays of characters, because compilers limit the length of a string literal.
  set(strings "")
  foreach(file ${ARGN})
    get_filename_component(name ${file} NAME_WE)
    file(READ ${file} text)
    # Nobody sees the importers' preludes, so they lose their comments. One space of indentation stays,
    # since a def ends at a brace that starts a line.
    if(file MATCHES "/formats/.*\\.rnl$")
      string(REGEX REPLACE "(^|\n) *#[^\n]*" "" text "${text}")
      string(REGEX REPLACE "\n +" "\n " text "${text}")
      string(PREPEND text "\n")
    elseif(RUNNEL_SMALL AND target STREQUAL runnel_objects)
      string(REGEX REPLACE "/\\*([^*]|\\*+[^*/])*\\*+/" "" text "${text}")
      string(REGEX REPLACE "\n[ \n]+" "\n" text "${text}")
    endif()
    file(WRITE ${PROJECT_BINARY_DIR}/embedded.txt "${text}")
    file(READ ${PROJECT_BINARY_DIR}/embedded.txt bytes HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
    string(REPLACE "x0a'," "x0a',\n" bytes "${bytes}")
    string(APPEND strings "const char ${prefix}_${name}_source[] = {\n${bytes}0};\n")
  endforeach()

  # configure_file leaves an unchanged file alone, so nothing is rebuilt.
  set(source ${PROJECT_BINARY_DIR}/${prefix}_sources.c)
  file(WRITE ${source}.new "${strings}")
  configure_file(${source}.new ${source} COPYONLY)
  target_sources(${target} PRIVATE ${source})
endfunction()
