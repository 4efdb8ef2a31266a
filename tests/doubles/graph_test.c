/* Graphs after their capture, and pinned memory: first the answers of an H100, and then the rules
 * that come from NVIDIA's documentation, and the doubles' own counts and settings. */
#include <pthread.h>
#include <stdio.h>

#include "tests/doubles/proof/scene.h"

static int set_up(void **state) {
    scene_start(CU_STREAM_NON_BLOCKING);
    return 0;
}

static int tear_down(void **state) {
    scene_finish();
    return 0;
}

#define scene_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static bool answer_driver(CUresult status) {
    return answer_status(driver_word(status));
}

static void begin(CUstream stream) {
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
}

static float replayed_output(void) {
    OK(cuGraphLaunch(scene.executable, scene.stream));
    return scene_take_output();
}

/* ---- The card's answers: graphs ---- */

static const char *launch_and_change_arguments(void) {
    float term = 5;
    float *output = scene.output;
    void *arguments[] = {&output, &scene.input, &term};
    CUresult status =
        cuLaunchKernel(scene.kernel, 1, 1, 1, 1, 1, 1, 0, scene.stream, arguments, NULL);
    *(volatile float *)&term = 50;
    *(float *volatile *)&output = NULL;
    return driver_word(status);
}

static void test_arguments_are_copied_at_the_capture(void **state) {
    scene_instantiate(launch_and_change_arguments);
    answer_add("%g", replayed_output());
    answer_check("graph", "1 + 5, its arguments changed after the captured call", "6");
}

static void test_a_launch_outlives_its_graph(void **state) {
    CUgraphExec executable;
    CUgraph graph = scene_capture(call_add);
    OK(cuGraphInstantiate(&executable, graph, 0));
    answer_driver(cuGraphDestroy(graph));
    answer_driver(cuGraphLaunch(executable, gpu.stream));
    answer_driver(cuGraphExecDestroy(executable));
    answer_add("%g", scene_take_output());
    answer_check("graph", "destroy the graph, launch on another stream, destroy the instance",
                 "SUCCESS SUCCESS SUCCESS 6");
}

static void test_captures_in_the_wrong_state(void **state) {
    answer_driver(cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_RELAXED));
    answer_check("graph", "capture of the legacy stream", "STREAM_CAPTURE_UNSUPPORTED");
    answer_driver(cuStreamEndCapture(scene.stream, &(CUgraph){NULL}));
    answer_check("graph", "end of a capture that never began", "ILLEGAL_STATE");
    begin(scene.stream);
    answer_driver(cuStreamBeginCapture(scene.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cuGraphDestroy(answer_end_of_capture(scene.stream)));
    answer_check("graph", "capture begun twice",
                 "ILLEGAL_STATE capture ACTIVE end SUCCESS nodes 0");
}

/* Replays the executable, and adds what is then in the old output and in the scene's new one. */
static void answer_both_outputs(const float *old_output) {
    float old;
    answer_add("launch");
    answer_driver(cuGraphLaunch(scene.executable, scene.stream));
    float new = scene_take_output();
    fetch(&old, old_output, sizeof old);
    answer_add("old output %.7g new output %.7g", old, new);
}

/* A captured launch of 1 + 5 becomes one of 1 + 8, with a new output. */
static void ask_set_parameters(const char *name, bool launches_first, bool instantiates_again,
                               const char *expected) {
    scene_start(CU_STREAM_DEFAULT);
    CUgraph graph = scene_capture(call_add);
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS parameters;
    const float *old_output = scene.output;
    OK(cuGraphInstantiate(&scene.executable, graph, 0));
    OK(cuGraphGetNodes(graph, &node, &(size_t){1}));
    OK(cuGraphKernelNodeGetParams(node, &parameters));
    require(*(float *)parameters.kernelParams[2] == 5);
    answer_add("same function=%s", parameters.func == scene.kernel ? "yes" : "no");
    scene.output++;
    scene_clear_output();
    if (launches_first)
        OK(cuGraphLaunch(scene.executable, scene.stream));
    parameters.kernelParams = (void *[]){&scene.output, &scene.input, &(float){8}};
    answer_driver(cuGraphExecKernelNodeSetParams(scene.executable, node, &parameters));
    if (instantiates_again) {
        OK(cuGraphExecDestroy(scene.executable));
        OK(cuGraphInstantiate(&scene.executable, graph, 0));
    }
    answer_both_outputs(old_output);
    OK(cuGraphDestroy(graph));
    scene_finish();
    answer_check("graph", name, expected);
}

#define OUTPUTS(old, new) " launch SUCCESS old output " #old " new output " #new

static void test_new_parameters_for_one_kernel(void **state) {
    ask_set_parameters("cuGraphExecKernelNodeSetParams", false, false,
                       "same function=yes SUCCESS" OUTPUTS(-1, 9));
    ask_set_parameters("the same after a launch that is not waited for", true, false,
                       "same function=yes SUCCESS" OUTPUTS(6, 9));
    ask_set_parameters("the same, then a new instance of the graph", false, true,
                       "same function=yes SUCCESS" OUTPUTS(6, -1));
}

/* ---- The card's answers: updates ---- */

static const char *launch_wider(void) {
    void *arguments[] = {&scene.output, &scene.input, &(float){5}};
    return driver_word(
        cuLaunchKernel(scene.kernel, 2, 1, 1, 32, 1, 1, 0, scene.stream, arguments, NULL));
}

static const char *launch_subtraction(void) {
    use_subtraction();
    return call_add();
}

static const char *launch_twice(void) {
    call_add();
    return call_add();
}

static const char *copy_more(void) {
    return driver_word(
        cuMemcpyDtoDAsync(address_of(scene.output), address_of(scene.input), 2048, scene.stream));
}

/* The second call has new memory: its input holds twos, and its pinned source holds 4. */
typedef struct update {
    const char *name, *expected;
    scene_call *first, *second; /* with no second call, the first is made again */
    void (*prepare)(void);
    size_t shift; /* of the new memory, in floats */
} update;

#define UPDATED(output) "SUCCESS result 0" OUTPUTS(-1, output)
#define REFUSED(result) "GRAPH_EXEC_UPDATE_FAILURE result " #result OUTPUTS(6, -1)
#define CHANGE(words, from, to, answer) \
    { .name = "update of a " words, .first = from, .second = to, .expected = answer }
#define MOVE(words, call, output, ...)                                                        \
    {                                                                                         \
        .name = "update to new pointers: " words, .first = call, .expected = UPDATED(output), \
        __VA_ARGS__                                                                           \
    }
#define SHIFT(words, call, output)                                          \
    {                                                                       \
        .name = "update to pointers off by 4 bytes: " words, .first = call, \
        .expected = UPDATED(output), .shift = 1                             \
    }

static const update updates[] = {
    CHANGE("launch to another grid and block", call_add, launch_wider, UPDATED(7)),
    CHANGE("launch to another kernel", call_add, launch_subtraction, UPDATED(-3)),
    CHANGE("launch to two launches", call_add, launch_twice, REFUSED(2)),
    CHANGE("launch to a memset", call_add, call_memset, REFUSED(3)),
    CHANGE("copy to a longer one", call_copy, copy_more, UPDATED(2)),
    MOVE("launch", call_add, 7, .prepare = NULL),
    MOVE("upload from pinned memory", call_upload_pinned, 4, .prepare = NULL),
    MOVE("download to pinned memory", call_download, 2, .prepare = aim_at_pinned),
    MOVE("copy on the device", call_copy, 2, .prepare = NULL),
    MOVE("memset", call_memset, 0, .prepare = NULL),
    MOVE("cublasGemmEx 64 x 64 x 64", call_square_product, 256, .prepare = NULL),
    MOVE("cublasGemmEx 32 x 32 x 8192", call_deep_product, 32768, .prepare = NULL),
    MOVE("cublasGemmEx 32 x 32 x 8192, own workspace", call_deep_product, 32768,
         .prepare = give_cublas_a_workspace),
    MOVE("cublasLtMatmul", call_lt_product, 32769, .prepare = NULL),
    MOVE("cudnnConvolutionForward", call_convolution, 256, .prepare = NULL),
    MOVE("cudnnPoolingForward", call_pool, 2, .prepare = NULL),
    SHIFT("copy on the device", call_copy, 2),
    SHIFT("memset", call_memset, 0),
    SHIFT("cublasGemmEx 64 x 64 x 64", call_square_product, 256),
};

/* Updates the scene's executable from a capture of the call, and returns the status. */
static CUresult update_to(scene_call *call, CUgraphExecUpdateResult *out_result) {
    CUgraphExecUpdateResultInfo info;
    CUgraph graph = scene_capture(call);
    CUresult status = cuGraphExecUpdate(scene.executable, graph, &info);
    OK(cuGraphDestroy(graph));
    *out_result = info.result;
    return status;
}

static void test_updates(void **state) {
    for (const update *row = updates; row < updates + COUNT(updates); row++) {
        scene_start(CU_STREAM_DEFAULT);
        if (row->prepare)
            row->prepare();
        scene_instantiate(row->first);
        const float *old_output = scene.output;
        scene_allocate(2, row->shift);
        scene.pinned = pinned_floats(2);
        scene.pinned[0] = 4;
        if (row->prepare)
            row->prepare();
        scene_clear_output();
        CUgraphExecUpdateResult result;
        answer_driver(update_to(row->second ? row->second : row->first, &result));
        answer_add("result %d", result);
        answer_both_outputs(old_output);
        scene_finish();
        answer_check("graph", row->name, row->expected);
    }
}

/* ---- The card's answers: pinned memory ---- */

static void ask_about_mapping(const char *name, unsigned flags) {
    float *pinned;
    CUdeviceptr mapped;
    OK(cuMemHostAlloc((void **)&pinned, 2 * sizeof *pinned, flags));
    pinned[0] = 2;
    answer_driver(cuMemHostGetDevicePointer(&mapped, pinned, 0));
    answer_add("same=%s, 2 + 5 by a kernel there:", mapped == address_of(pinned) ? "yes" : "no");
    answer_driver(launch_kernel(scene.stream, pinned + 1, pinned, 5));
    answer_driver(cuStreamSynchronize(scene.stream));
    answer_add("%g", pinned[1]);
    OK(cuMemFreeHost(pinned));
    answer_check("driver", name, "SUCCESS same=yes, 2 + 5 by a kernel there: SUCCESS SUCCESS 7");
}

static void test_kernels_use_pinned_memory_at_its_own_address(void **state) {
    ask_about_mapping("cuMemHostAlloc with no flags, as a device pointer", 0);
    ask_about_mapping("cuMemHostAlloc with DEVICEMAP, as a device pointer",
                      CU_MEMHOSTALLOC_DEVICEMAP);
    answer_driver(cuMemHostGetDevicePointer(&(CUdeviceptr){0}, scene.pageable, 0));
    answer_check("driver", "cuMemHostGetDevicePointer of pageable memory", "INVALID_VALUE");
    aim_at_pageable();
    answer_status(call_download());
    answer_add("%s", *scene.host_output == 1 ? "yes" : "no");
    answer_check("driver", "download to pageable memory is complete when the call returns",
                 "SUCCESS yes");
}

static void answer_attribute(const char *name, CUpointer_attribute attribute, const void *pointer) {
    union {
        int number;
        const void *address;
    } value = {0};
    answer_add("%s", name);
    if (!answer_driver(cuPointerGetAttribute(&value, attribute, address_of(pointer))))
        return;
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER ||
        attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER)
        answer_add("same=%s", value.address == pointer ? "yes" : "no");
    else
        answer_add("%d", value.number);
}

static void ask_about_pointer(const char *name, const void *pointer, const char *expected) {
    CUpointer_attribute wanted = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 99;
    answer_attribute("MEMORY_TYPE", CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer);
    answer_attribute("DEVICE_ORDINAL", CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, pointer);
    answer_attribute("DEVICE_POINTER", CU_POINTER_ATTRIBUTE_DEVICE_POINTER, pointer);
    answer_attribute("HOST_POINTER", CU_POINTER_ATTRIBUTE_HOST_POINTER, pointer);
    answer_add("cuPointerGetAttributes");
    answer_driver(cuPointerGetAttributes(1, &wanted, (void *[]){&type}, address_of(pointer)));
    answer_add("%u", type);
    answer_check("driver", name, expected);
}

static void test_attributes_of_pointers(void **state) {
    static const char unknown[] =
        "MEMORY_TYPE INVALID_VALUE DEVICE_ORDINAL INVALID_VALUE DEVICE_POINTER INVALID_VALUE "
        "HOST_POINTER INVALID_VALUE cuPointerGetAttributes SUCCESS 0";
    static const char pinned[] =
        "MEMORY_TYPE SUCCESS 1 DEVICE_ORDINAL SUCCESS 0 DEVICE_POINTER SUCCESS same=yes "
        "HOST_POINTER SUCCESS same=yes cuPointerGetAttributes SUCCESS 1";
    static const char device[] =
        "MEMORY_TYPE SUCCESS 2 DEVICE_ORDINAL SUCCESS 0 DEVICE_POINTER SUCCESS same=yes "
        "HOST_POINTER INVALID_VALUE cuPointerGetAttributes SUCCESS 2";
    OK(cuMemHostAlloc(&scene.spare_pinned, 8, CU_MEMHOSTALLOC_DEVICEMAP));
    ask_about_pointer("attributes of pageable memory", scene.pageable, unknown);
    ask_about_pointer("attributes of NULL", NULL, unknown);
    ask_about_pointer("attributes of pinned memory", scene.pinned + 1, pinned);
    ask_about_pointer("attributes of pinned memory with DEVICEMAP", scene.spare_pinned, pinned);
    ask_about_pointer("attributes of device memory", scene.input + 1, device);
}

static void test_the_expected_answers_are_the_cards(void **state) {
    assert_expectations_are_recorded("graph");
}

/* ---- Documented rules ---- */

static void test_scalars_of_libraries_are_copied_at_the_capture(void **state) {
    float alpha = 3;
    float beta = 0;
    CUgraph graph;
    begin(scene.stream);
    OK(cublasSgemm(scene.cublas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &alpha, scene.input, 1,
                   scene.input, 1, &beta, scene.output, 1));
    alpha = 2;
    beta = 1;
    OK(cudnnTransformTensor(scene.cudnn, &alpha, image_descriptor(CUDNN_DATA_FLOAT, 1, 1, 1, 1),
                            scene.input, &beta, image_descriptor(CUDNN_DATA_FLOAT, 1, 1, 1, 1),
                            scene.output));
    OK(cuStreamEndCapture(scene.stream, &graph));
    OK(cuGraphInstantiate(&scene.executable, graph, 0));
    OK(cuGraphDestroy(graph));
    require(replayed_output() == 5);
}

static void test_a_new_stream_takes_the_workspace_away(void **state) {
    give_cublas_a_workspace();
    OK(cuGraphDestroy(scene_capture(call_column_product)));
    assert_int_equal(doubles_count().allocation_nodes, 0);
    OK(cublasSetStream(scene.cublas, scene.stream));
    OK(cuGraphDestroy(scene_capture(call_column_product)));
    assert_int_equal(doubles_count().allocation_nodes, 1);
}

static const char *launch_side_by_side(void) {
    OK(cuEventRecord(scene.event, scene.stream));
    OK(cuStreamWaitEvent(scene.side, scene.event, 0));
    OK(launch_kernel(scene.side, scene.output + 1, scene.input, 5));
    OK(cuEventRecord(scene.joined, scene.side));
    call_add();
    return driver_word(cuStreamWaitEvent(scene.stream, scene.joined, 0));
}

static void assert_update_fails(scene_call *first, scene_call *second,
                                CUgraphExecUpdateResult expected) {
    CUgraphExecUpdateResult result;
    scene_instantiate(first);
    assert_int_equal(update_to(second, &result), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    assert_int_equal(result, expected);
    OK(cuGraphExecDestroy(scene.executable));
    scene.executable = NULL;
}

static void test_other_updates_that_fail(void **state) {
    assert_update_fails(launch_twice, launch_side_by_side,
                        CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    assert_update_fails(call_copy, call_upload_pinned,
                        CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED);
    doubles_set("DRIVER", "11010");
    assert_update_fails(call_add, launch_subtraction, CU_GRAPH_EXEC_UPDATE_ERROR_FUNCTION_CHANGED);
    assert_int_equal(doubles_count().graph_updates, 0);
}

static void *end_on_other_thread(void *status) {
    OK(cuCtxSetCurrent(gpu.context));
    *(CUresult *)status = cuStreamEndCapture(scene.stream, &(CUgraph){NULL});
    return NULL;
}

static void test_a_capture_ends_where_it_began(void **state) {
    pthread_t thread;
    CUresult status;
    CUgraph graph;
    begin(scene.stream);
    OK(pthread_create(&thread, NULL, end_on_other_thread, &status));
    OK(pthread_join(thread, NULL));
    assert_int_equal(status, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    assert_int_equal(cuStreamEndCapture(scene.stream, &graph),
                     CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    begin(scene.stream);
    launch_side_by_side();
    assert_int_equal(cuStreamEndCapture(scene.side, &graph), CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    assert_int_equal(cuStreamEndCapture(scene.stream, &graph),
                     CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

/* The host may use the rest of an allocation, and copies and kernels may pass data through it. */
static void test_sound_uses_of_pinned_memory_pass(void **state) {
    float *cells = pinned_floats(6);
    cells[0] = 1;
    OK(launch_kernel(scene.stream, &cells[1], &cells[0], 1));
    cells[2] = 10;
    OK(launch_kernel(scene.stream, &cells[3], &cells[2], 1));
    OK(launch_kernel(scene.stream, &cells[4], &cells[1], 1));
    OK(cuMemcpyHtoDAsync(address_of(scene.output), &cells[4], 4, scene.stream));
    OK(cuMemcpyDtoHAsync(&cells[0], address_of(scene.output), 4, scene.stream));
    OK(launch_kernel(scene.stream, &cells[1], &cells[0], 1));
    cells[5] = 7;
    OK(cuStreamSynchronize(scene.stream));
    assert_memory_equal(cells, ((float[]){3, 4, 10, 11, 3, 7}), 6 * sizeof *cells);
}

/* ---- Counts and settings ---- */

static const char *do_one_of_each(void) {
    aim_at_pinned();
    call_upload_pinned();
    call_memset();
    call_copy();
    call_square_product();
    call_download();
    return call_add();
}

static void test_counts_are_of_what_the_host_asks_for(void **state) {
    CUgraphExecUpdateResult result;
    doubles_reset_counts();
    scene_instantiate(do_one_of_each);
    OK(update_to(do_one_of_each, &result));
    doubles_counts counts = doubles_count();
    require(counts.captures == 2 && counts.instantiations == 1 && counts.graph_updates == 1);
    require(counts.launches == 2 && counts.library_work == 2 && counts.uploads == 2);
    require(counts.graph_launches == 0 && counts.spoiled_captures == 0);

    doubles_reset_counts();
    OK(cuGraphLaunch(scene.executable, scene.stream));
    OK(cuStreamSynchronize(scene.stream));
    counts = doubles_count();
    doubles_counts expected = {.calls = 2,
                               .waits = 1,
                               .graph_launches = 1,
                               .replayed_nodes = 6,
                               .live_graphs = 1,
                               .live_bytes = counts.live_bytes,
                               .live_objects = counts.live_objects};
    assert_memory_equal(&counts, &expected, sizeof counts);
}

static void test_a_seed_waits_for_the_context(void **state) {
    for (int i = 0; i < 3; i++) {
        if (i != 1)
            OK(curandSetGeneratorOffset(scene.curand, 0));
        OK(curandGenerateUniform(scene.curand, scene.output, 4));
    }
    assert_int_equal(doubles_count().library_waits, 2);
}

/* Captures three launches, and returns which of them and the end failed, as a text of x and -. */
static const char *failures_in_capture(void) {
    static char pattern[5];
    CUgraph graph;
    begin(scene.stream);
    for (int i = 0; i < 3; i++)
        pattern[i] = launch_kernel(scene.stream, scene.output, scene.input, 5) ? 'x' : '-';
    pattern[3] = cuStreamEndCapture(scene.stream, &graph) ? 'x' : '-';
    if (graph)
        OK(cuGraphDestroy(graph));
    return pattern;
}

static void test_captures_can_be_spoiled(void **state) {
    doubles_set("SPOIL", "3");
    assert_string_equal(failures_in_capture(), "-xxx");
    doubles_set("SPOIL_AFTER", "0");
    assert_string_equal(failures_in_capture(), "xxxx");
    doubles_set("SPOIL_AFTER", "100");
    assert_string_equal(failures_in_capture(), "---x");
    assert_string_equal(failures_in_capture(), "----");
    assert_int_equal(doubles_count().spoiled_captures, 3);
    require(scene_take_output() == -1);
}

static void test_libraries_fail_in_a_spoiled_capture(void **state) {
    OK(curandGenerateUniform(scene.curand, scene.output, 4));
    begin(scene.stream);
    require(cuCtxSynchronize() != CUDA_SUCCESS);
    assert_string_not_equal(call_square_product(), "SUCCESS");
    assert_string_equal(call_convolution(), "EXECUTION_FAILED");
    require(curandGenerateUniform(scene.curand, scene.output, 4) == CURAND_STATUS_LAUNCH_FAILURE);
    require(cuStreamEndCapture(scene.stream, &(CUgraph){NULL}) != CUDA_SUCCESS);
}

/* Goes through the life of a graph as a careful program would, and returns whether it all worked.
 */
static bool capture_and_replay(void) {
    CUgraph graph;
    CUgraphExec executable;
    if (cuStreamBeginCapture(scene.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
        return false;
    bool failed = launch_kernel(scene.stream, scene.output, scene.input, 5);
    if (cuStreamEndCapture(scene.stream, &graph))
        return false;
    if (cuGraphInstantiate(&executable, graph, 0) == CUDA_SUCCESS) {
        failed |= cuGraphExecUpdate(executable, graph, &(CUgraphExecUpdateResultInfo){0});
        failed |= cuGraphLaunch(executable, scene.stream);
        failed |= cuGraphExecDestroy(executable);
    } else {
        failed = true;
    }
    return !cuGraphDestroy(graph) && !failed;
}

static void test_each_call_can_be_made_to_fail(void **state) {
    static const char *const calls[] = {
        "cuStreamBeginCapture", "cuLaunchKernel", "cuStreamEndCapture", "cuGraphInstantiate",
        "cuGraphExecUpdate",    "cuGraphLaunch",  "cuGraphExecDestroy", "cuGraphDestroy"};
    int64_t live_objects = doubles_count().live_objects;
    for (size_t i = 0; i <= COUNT(calls); i++) {
        char rule[8];
        snprintf(rule, sizeof rule, "%zu", i + 1);
        doubles_set("FAIL", rule);
        assert_int_equal(capture_and_replay(), i == COUNT(calls));
        if (i < COUNT(calls))
            assert_contains(doubles_failed_call(), calls[i]);
        assert_int_equal(doubles_count().live_objects, live_objects);
    }
}

/* ---- Releases ---- */

static void test_each_release_exports_its_own_calls(void **state) {
    static const char *const drivers[] = {"/11.2/libcuda.so.1", "/12/libcuda.so.1",
                                          "/13/libcuda.so.1"};
    for (size_t i = 0; i < COUNT(drivers); i++) {
        require(symbol_of(drivers[i], "cuGraphInstantiate_v2"));
        require(symbol_of(drivers[i], "cuGraphExecUpdate"));
        assert_int_equal(symbol_of(drivers[i], "cuGraphInstantiateWithFlags") != NULL, i > 0);
        assert_int_equal(symbol_of(drivers[i], "cuGraphExecUpdate_v2") != NULL, i > 0);
    }
}

static void test_the_calls_of_cuda_11(void **state) {
    CUresult (*instantiate)(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t) =
        symbol_of("/11.2/libcuda.so.1", "cuGraphInstantiate_v2");
    CUresult (*update_from)(CUgraphExec, CUgraph, CUgraphNode *, CUgraphExecUpdateResult *) =
        symbol_of("/11.2/libcuda.so.1", "cuGraphExecUpdate");
    CUgraph graphs[] = {scene_capture(call_add), scene_capture(call_memset),
                        scene_capture(launch_subtraction)};
    CUgraphNode memset_node, culprit;
    CUgraphExecUpdateResult result;
    OK(instantiate(&scene.executable, graphs[0], NULL, NULL, 0));
    OK(cuGraphGetNodes(graphs[1], &memset_node, &(size_t){1}));
    require(update_from(scene.executable, graphs[1], &culprit, &result) != CUDA_SUCCESS);
    require(result == CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED && culprit == memset_node);
    require(replayed_output() == 6);
    OK(update_from(scene.executable, graphs[2], &culprit, &result));
    require(replayed_output() == -4);
    for (size_t i = 0; i < COUNT(graphs); i++)
        OK(cuGraphDestroy(graphs[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scene_test(test_arguments_are_copied_at_the_capture),
        scene_test(test_a_launch_outlives_its_graph),
        scene_test(test_captures_in_the_wrong_state),
        cmocka_unit_test(test_new_parameters_for_one_kernel),
        cmocka_unit_test(test_updates),
        scene_test(test_kernels_use_pinned_memory_at_its_own_address),
        scene_test(test_attributes_of_pointers),
        cmocka_unit_test(test_the_expected_answers_are_the_cards),
        scene_test(test_scalars_of_libraries_are_copied_at_the_capture),
        scene_test(test_a_new_stream_takes_the_workspace_away),
        scene_test(test_other_updates_that_fail),
        scene_test(test_a_capture_ends_where_it_began),
        scene_test(test_sound_uses_of_pinned_memory_pass),
        scene_test(test_counts_are_of_what_the_host_asks_for),
        scene_test(test_a_seed_waits_for_the_context),
        scene_test(test_captures_can_be_spoiled),
        scene_test(test_libraries_fail_in_a_spoiled_capture),
        scene_test(test_each_call_can_be_made_to_fail),
        cmocka_unit_test(test_each_release_exports_its_own_calls),
        scene_test(test_the_calls_of_cuda_11),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
