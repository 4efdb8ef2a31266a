# One worker program for each engine whose library is there. bench/run installs them all.
set(RUNNEL_PEERS ${PROJECT_SOURCE_DIR}/.cache/peers CACHE PATH
    "The prefix that holds libtensorflow, ONNX Runtime and OpenVINO")

function(add_bench_program name)
  add_executable(bench_${name} ${ARGN} hide_avx512.c)
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(bench_${name} PRIVATE _GNU_SOURCE)
  runnel_strict(bench_${name})
endfunction()

function(add_worker engine library)
  add_bench_program(${engine} engines/worker.c engines/${engine}.c)
  target_link_libraries(bench_${engine} PRIVATE ${library})
endfunction()

function(add_peer engine library_pattern include_dir)
  file(GLOB library ${RUNNEL_PEERS}/${library_pattern})
  if(library)
    add_worker(${engine} ${library})
    target_include_directories(bench_${engine} SYSTEM PRIVATE ${RUNNEL_PEERS}/${include_dir})
    # A peer brings its own C++ runtime, which is newer than the one that the linker would find.
    target_link_options(bench_${engine} PRIVATE LINKER:--allow-shlib-undefined)
  endif()
endfunction()

add_bench_program(peak peak.c)
target_compile_options(bench_peak PRIVATE -ffp-contract=fast)
add_bench_program(serving serving.c)
target_link_libraries(bench_serving PRIVATE runnel Threads::Threads)

add_worker(runnel runnel)
add_bench_program(drop_in engines/worker.c engines/tensorflow.c)
target_link_libraries(bench_drop_in PRIVATE runnel_tensorflow)
add_peer(tensorflow lib/libtensorflow.so include)
add_peer(onnxruntime lib/libonnxruntime.so include/onnxruntime/core/session)
add_peer(openvino wheels/openvino/libs/libopenvino_c.so.* wheels/openvino/include)

find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas QUIET IMPORTED_TARGET openblas)
if(openblas_FOUND)
  add_worker(cblas PkgConfig::openblas)
endif()
