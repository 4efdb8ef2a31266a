# Settings that build the program `runnel` as WebAssembly, with Emscripten and no threads. The result
# is bin/runnel.js, which defines the function createRunnel, and bin/runnel.wasm.

# Starting emcc takes longer than compiling most files does, so its Clang is called directly.
string(REGEX MATCH "^[0-9]+" clang_release ${CMAKE_C_COMPILER_VERSION})
find_program(RUNNEL_WASM_CLANG clang-${clang_release} REQUIRED)
execute_process(COMMAND ${CMAKE_C_COMPILER} --cflags
                OUTPUT_VARIABLE emcc_flags OUTPUT_STRIP_TRAILING_WHITESPACE)
string(REPLACE <CMAKE_C_COMPILER> "${RUNNEL_WASM_CLANG} ${emcc_flags}"
       CMAKE_C_COMPILE_OBJECT "${CMAKE_C_COMPILE_OBJECT}")
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")

# The shared library is never built here, but as a static one it would take the other's file name.
set_property(GLOBAL PROPERTY TARGET_SUPPORTS_SHARED_LIBS TRUE)

add_link_options(-sMODULARIZE -sEXPORT_NAME=createRunnel -sENVIRONMENT=worker -sDYNAMIC_EXECUTION=0
                 -sINVOKE_RUN=0 -sEXPORTED_RUNTIME_METHODS=callMain,FS)
# The stack is as large as on other systems. Past 2 GiB, an allocation fails with the usual error.
add_link_options(-sTOTAL_STACK=8MB -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=2GB)
