# Embeds the importers' prelude. formats/onnx/attention.rnl becomes rn_onnx_attention_source.
runnel_embed(rn_formats ${CMAKE_CURRENT_LIST_DIR}/common.rnl)

file(GLOB prelude CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/onnx/*.rnl)
runnel_embed(rn_onnx ${prelude})

file(GLOB prelude CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/graphdef/*.rnl)
runnel_embed(rn_tf ${prelude})

# An import spends much of its time in these, on the file's fields and on the prelude's tokens. So
# they are optimised for speed, where the code around them is optimised for size.
if(NOT MSVC)
  foreach(name tensor/files/protobuf.c graph/dsl/lexer.c graph/dsl/operators.c
               graph/dsl/parse_expression.c)
    set_property(SOURCE ${PROJECT_SOURCE_DIR}/${name} APPEND PROPERTY COMPILE_OPTIONS
      $<$<CONFIG:Release>:-O2>)
  endforeach()
endif()
