/* What each call does during a stream capture, in each mode, on the capturing thread and on
 * another. The expected answers are those of an H100 with driver 580 and CUDA 13.0. */
#include <pthread.h>
#include <stdio.h>

#include "tests/doubles/proof/scene.h"

/* ---- Calls, and what they need beforehand ---- */

#define DRIVER(name, call)          \
    static const char *name(void) { \
        return driver_word(call);   \
    }
/* The handle is forgotten if the call destroys it. */
#define DESTROYING(name, destroy, handle)  \
    static const char *name(void) {        \
        CUresult status = destroy(handle); \
        handle = status ? handle : 0;      \
        return driver_word(status);        \
    }

DRIVER(upload_pageable,
       cuMemcpyHtoDAsync(address_of(scene.output), scene.pageable, 4, scene.stream))
DRIVER(allocate, cuMemAlloc(&scene.spare_memory, 64))
DRIVER(allocate_pinned, cuMemHostAlloc(&scene.spare_pinned, 64, 0))
DRIVER(ask_free_memory, cuMemGetInfo(&(size_t){0}, &(size_t){0}))
DRIVER(ask_memory_type, cuPointerGetAttribute(&(unsigned){0}, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                              address_of(scene.input)))
DRIVER(get_function, cuModuleGetFunction(&scene.kernel, gpu.module, "add"))
DRIVER(create_stream, cuStreamCreate(&scene.spare_stream, CU_STREAM_DEFAULT))
DRIVER(wait_for_own, cuStreamSynchronize(scene.stream))
DRIVER(query_own, cuStreamQuery(scene.stream))
DRIVER(wait_for_side, cuStreamSynchronize(scene.side))
DRIVER(wait_for_context, cuCtxSynchronize())
DRIVER(launch_on_legacy, launch_kernel(NULL, scene.output, scene.input, 5))
DRIVER(download_on_legacy, cuMemcpyDtoH(scene.host_output, address_of(scene.input), 4))
DRIVER(wait_for_legacy, cuStreamSynchronize(NULL))
DRIVER(record_on_legacy, cuEventRecord(scene.event, NULL))
DRIVER(record_on_own, cuEventRecord(scene.event, scene.stream))
DRIVER(wait_for_event, cuEventSynchronize(scene.event))
DRIVER(follow_event, cuStreamWaitEvent(scene.stream, scene.event, 0))
DRIVER(follow_external, cuStreamWaitEvent(scene.stream, scene.event, CU_EVENT_WAIT_EXTERNAL))
DRIVER(replay, cuGraphLaunch(scene.executable, scene.stream))
DESTROYING(free_memory, cuMemFree, scene.spare_memory)
DESTROYING(free_pinned, cuMemFreeHost, scene.spare_pinned)
DESTROYING(unload, cuModuleUnload, scene.spare_module)
DESTROYING(destroy_stream, cuStreamDestroy, scene.spare_stream)
DESTROYING(destroy_executable, cuGraphExecDestroy, scene.executable)

static const char *load(void) {
    load_spare_module();
    return "SUCCESS";
}

static const char *launch_when_pushed(void) {
    OK(cuCtxPushCurrent(gpu.context));
    const char *status = call_add();
    OK(cuCtxPopCurrent(NULL));
    return status;
}

static const char *launch_after_wait(void) {
    wait_for_own();
    return call_add();
}

static const char *record_and_wait(void) {
    record_on_own();
    return wait_for_event();
}

static const char *fork_to_side(void) {
    record_on_own();
    OK(cuStreamWaitEvent(scene.side, scene.event, 0));
    return driver_word(launch_kernel(scene.side, scene.output, scene.input, 5));
}

static const char *fork_and_join(void) {
    fork_to_side();
    OK(cuEventRecord(scene.joined, scene.side));
    return driver_word(cuStreamWaitEvent(scene.stream, scene.joined, 0));
}

static curandStatus_t seed(void) {
    curandStatus_t status = curandSetPseudoRandomGeneratorSeed(scene.curand, 7);
    return status ? status : curandSetGeneratorOffset(scene.curand, 4);
}

#define SEEDED(name, draw)                          \
    static const char *name(void) {                 \
        curandStatus_t status = seed();             \
        return curand_word(status ? status : draw); \
    }
SEEDED(seeded_uniform, curandGenerateUniform(scene.curand, scene.output, 1024))
SEEDED(seeded_normal, curandGenerateNormal(scene.curand, scene.output, 1024, 0, 1))
SEEDED(seeded_words, curandGenerate(scene.curand, (unsigned *)scene.output, 1024))

static const char *next_uniform(void) {
    return curand_word(curandGenerateUniform(scene.curand, scene.output, 1024));
}

/* The libraries' handles are gone even when destroying them fails. */
#define HANDLE(library, destroy)                                     \
    static const char *destroy_##library(void) {                     \
        const char *status = library##_word(destroy(scene.library)); \
        scene.library = NULL;                                        \
        return status;                                               \
    }
HANDLE(cublas, cublasDestroy)
HANDLE(cudnn, cudnnDestroy)
HANDLE(curand, curandDestroyGenerator)

static const char *create_cublas(void) {
    return cublas_word(cublasCreate(&scene.cublas));
}

static const char *create_cudnn(void) {
    return cudnn_word(cudnnCreate(&scene.cudnn));
}

static void record_on_side(void) {
    OK(cuEventRecord(scene.event, scene.side));
}

static void instantiate(void) {
    scene_instantiate(call_add);
}

/* ---- The card's answers ---- */

#define SPOILED(status) status " capture INVALIDATED end STREAM_CAPTURE_INVALIDATED"
#define UNSUPPORTED SPOILED("STREAM_CAPTURE_UNSUPPORTED")
#define IMPLICIT SPOILED("STREAM_CAPTURE_IMPLICIT")
#define KEPT(nodes) "SUCCESS capture ACTIVE end SUCCESS nodes " nodes
/* The output after the capture, and after each of two replays. The host's sources hold 2 during the
 * capture and 3 during the replays. */
#define REPLAYED(nodes, before, first, second) \
    KEPT(nodes) " before " #before " instantiate SUCCESS replays " #first " " #second
#define RECORDED(nodes, output) REPLAYED(nodes, -1, output, output)
#define IGNORED RECORDED("0", -1)
/* A library's call is then also made directly, and replayed once more. */
#define COMPUTED(nodes, output) \
    RECORDED(nodes, output) " direct SUCCESS " #output " replay " #output
#define KERNEL "1 kernel=1"
#define SPLIT "2 kernel=2"
#define SPLIT_IN_OWN_MEMORY "4 kernel=2 alloc=1 free=1"

typedef struct question {
    const char *name;
    scene_call *call;
    void (*prepare)(void);
    scene_call *before; /* this call is made first, outside the capture */
    /* The answer on the capturing thread; and where they differ, those for a relaxed capture and
     * for a blocking stream. */
    const char *own, *relaxed, *blocking;
    /* The answer on another thread, if the capture of a launch does not simply go on; and where it
     * differs, that for a global capture. The answer for a blocking stream holds here too. */
    const char *other, *global;
} question;

/* What CUDA calls a potentially unsafe call. */
#define UNSAFE .own = UNSUPPORTED, .relaxed = IGNORED, .global = UNSUPPORTED
#define ASK(words, function, ...) \
    { .name = words, .call = function, __VA_ARGS__ }

/* clang-format off */
static const question driver_questions[] = {
    ASK("launch of 1 + 5", call_add, .before = call_add, .own = RECORDED(KERNEL, 6)),
    ASK("a kernel's first launch", call_add, .own = RECORDED(KERNEL, 6)),
    ASK("launch that reads and writes pinned memory", call_add_in_pinned, .prepare = aim_at_pinned,
        .own = RECORDED(KERNEL, 8)),
    ASK("launch between a push and a pop of the context", launch_when_pushed,
        .own = RECORDED(KERNEL, 6)),
    ASK("upload from pinned memory", call_upload_pinned, .own = RECORDED("1 memcpy=1", 3)),
    ASK("upload from pageable memory", upload_pageable, .own = RECORDED("1 memcpy=1", 3)),
    ASK("download to pinned memory", call_download, .prepare = aim_at_pinned,
        .own = RECORDED("1 memcpy=1", 1)),
    ASK("download to pageable memory", call_download, .prepare = aim_at_pageable,
        .own = RECORDED("1 memcpy=1", 1)),
    ASK("copy on the device", call_copy, .own = RECORDED("1 memcpy=1", 1)),
    ASK("memset", call_memset, .own = RECORDED("1 memset=1", 0)),

    ASK("cuMemAlloc", allocate, UNSAFE),
    ASK("cuMemFree", free_memory, .before = allocate, UNSAFE),
    ASK("cuMemHostAlloc", allocate_pinned, UNSAFE),
    ASK("cuMemFreeHost", free_pinned, .before = allocate_pinned, UNSAFE),
    ASK("cuModuleUnload", unload, .before = load, UNSAFE),
    ASK("cuGraphExecDestroy", destroy_executable, .prepare = instantiate, UNSAFE),
    ASK("cuStreamSynchronize of another stream", wait_for_side, UNSAFE),
    ASK("cuEventSynchronize of an earlier event", wait_for_event, .prepare = record_on_side,
        UNSAFE),

    ASK("cuMemGetInfo", ask_free_memory, .own = IGNORED),
    ASK("cuPointerGetAttribute", ask_memory_type, .own = IGNORED),
    ASK("cuModuleLoadData", load, .own = IGNORED),
    ASK("cuModuleGetFunction", get_function, .own = IGNORED),
    ASK("cuStreamCreate", create_stream, .own = IGNORED),
    ASK("cuStreamDestroy of another stream", destroy_stream, .before = create_stream,
        .own = IGNORED),

    ASK("cuStreamSynchronize of its own stream", wait_for_own, .own = UNSUPPORTED,
        .global = UNSUPPORTED),
    ASK("cuStreamQuery of its own stream", query_own, .own = UNSUPPORTED, .global = UNSUPPORTED),
    ASK("launch after cuStreamSynchronize of its own stream", launch_after_wait,
        .own = SPOILED("STREAM_CAPTURE_INVALIDATED"), .global = SPOILED("SUCCESS")),
    ASK("cuCtxSynchronize", wait_for_context, .own = UNSUPPORTED, .other = UNSUPPORTED),
    ASK("cuGraphLaunch", replay, .prepare = instantiate, .own = UNSUPPORTED),

    ASK("launch on the legacy stream", launch_on_legacy, .own = REPLAYED("0", 6, -1, -1),
        .blocking = IMPLICIT),
    ASK("cuMemcpyDtoH, on the legacy stream", download_on_legacy, .prepare = aim_at_pageable,
        .own = REPLAYED("0", 1, -1, -1), .blocking = IMPLICIT),
    ASK("cuStreamSynchronize of the legacy stream", wait_for_legacy, UNSAFE, .blocking = IMPLICIT),
    ASK("cuEventRecord on the legacy stream", record_on_legacy, .own = IGNORED,
        .blocking = IMPLICIT),

    ASK("cuEventRecord", record_on_own, .own = IGNORED),
    ASK("cuEventRecord, then cuEventSynchronize", record_and_wait,
        .own = SPOILED("CAPTURED_EVENT"), .global = UNSUPPORTED),
    ASK("cuStreamWaitEvent for an earlier event", follow_event, .prepare = record_on_side,
        .own = SPOILED("STREAM_CAPTURE_ISOLATION")),
    ASK("the same with EVENT_WAIT_EXTERNAL", follow_external, .prepare = record_on_side,
        .own = RECORDED("1 wait=1", -1),
        .other = "ILLEGAL_STATE capture ACTIVE end SUCCESS nodes " KERNEL),
    ASK("fork to another stream by an event, and join", fork_and_join, .own = RECORDED(KERNEL, 6)),
};

static const question unjoined_fork = ASK("fork with no join", fork_to_side,
    .own = "SUCCESS capture ACTIVE end STREAM_CAPTURE_UNJOINED");

/* The card answered alike for the first call of a process or a handle, and for a later one. */
#define FIRST(words, function, ...) ASK(words ", a handle's first", function, __VA_ARGS__)
#define LATER(words, function, ...) ASK(words ", later", function, .before = function, __VA_ARGS__)
#define OPENING(words, function, ...) ASK(words ", the process's first", function, __VA_ARGS__)

/* Of these, the card was asked on another thread only those that have an answer for one. */
static const question library_questions[] = {
    OPENING("cublasGemmEx 64 x 64 x 64", call_square_product, .own = COMPUTED(KERNEL, 64)),
    FIRST("cublasGemmEx 64 x 64 x 64", call_square_product, .own = COMPUTED(KERNEL, 64)),
    LATER("cublasGemmEx 64 x 64 x 64", call_square_product, .own = COMPUTED(KERNEL, 64)),
    FIRST("cublasGemmEx 32 x 32 x 8192", call_deep_product,
          .own = COMPUTED(SPLIT_IN_OWN_MEMORY, 8192)),
    LATER("cublasGemmEx 32 x 32 x 8192", call_deep_product,
          .own = COMPUTED(SPLIT_IN_OWN_MEMORY, 8192)),
    LATER("cublasGemmEx 64 x 1 x 3136", call_column_product,
          .own = COMPUTED(SPLIT_IN_OWN_MEMORY, 3136)),
    ASK("cublasGemmEx 32 x 32 x 8192, a handle's first, own workspace", call_deep_product,
        .prepare = give_cublas_a_workspace, .own = COMPUTED(SPLIT, 8192)),
    ASK("cublasGemmEx 32 x 32 x 8192, later, own workspace", call_deep_product,
        .prepare = give_cublas_a_workspace, .before = call_deep_product,
        .own = COMPUTED(SPLIT, 8192)),
    ASK("cublasGemmEx 64 x 1 x 3136, later, own workspace", call_column_product,
        .prepare = give_cublas_a_workspace, .before = call_column_product,
        .own = COMPUTED(SPLIT, 3136)),
    LATER("cublasGemmStridedBatchedEx", call_batched_product, .own = COMPUTED(KERNEL, 32)),

    OPENING("cublasLtMatmul with RELU_BIAS", call_lt_product, .own = COMPUTED(SPLIT, 8193)),
    LATER("cublasLtMatmul with RELU_BIAS", call_lt_product, .own = COMPUTED(SPLIT, 8193)),

    OPENING("cudnnConvolutionForward", call_convolution, .own = COMPUTED(KERNEL, 64)),
    FIRST("cudnnConvolutionForward", call_convolution, .own = COMPUTED(KERNEL, 64)),
    LATER("cudnnConvolutionForward", call_convolution, .own = COMPUTED(KERNEL, 64),
          .other = KEPT(KERNEL)),
    LATER("cudnnConvolutionBackwardData", call_image_gradient, .own = COMPUTED("4 kernel=4", 64)),
    LATER("cudnnConvolutionBackwardFilter", call_filter_gradient, .own = COMPUTED(KERNEL, 98)),
    OPENING("cudnnPoolingForward", call_pool, .own = COMPUTED(KERNEL, 1)),
    LATER("cudnnPoolingForward", call_pool, .own = COMPUTED(KERNEL, 1)),
    LATER("cudnnPoolingBackward", call_pool_gradient, .own = COMPUTED(KERNEL, 0.5)),
    LATER("cudnnTransformTensor", call_transform, .own = COMPUTED(KERNEL, 1)),

    LATER("seed, offset and curandGenerateUniform", seeded_uniform,
          .own = SPOILED("LAUNCH_FAILURE"), .other = SPOILED("LAUNCH_FAILURE")),
    LATER("seed, offset and curandGenerateNormal", seeded_normal, .own = SPOILED("LAUNCH_FAILURE")),
    LATER("seed, offset and curandGenerate", seeded_words, .own = SPOILED("LAUNCH_FAILURE")),
    ASK("seed, offset and curandGenerateUniform, a generator's first", seeded_uniform,
        .own = SPOILED("ALLOCATION_FAILED"), .relaxed = SPOILED("LAUNCH_FAILURE"),
        .other = SPOILED("LAUNCH_FAILURE")),
    ASK("curandGenerateUniform with no new seed, later", next_uniform, .before = seeded_uniform,
        .own = REPLAYED(KERNEL, -1, 0.749644, 0.5169701)
               " direct SUCCESS 0.2690558 replay 0.1614098"),
};

/* These are what a thread does when it opens or closes a session. Nothing is replayed. */
static const question handle_questions[] = {
    ASK("cublasCreate", create_cublas, .before = destroy_cublas, .own = SPOILED("NOT_INITIALIZED"),
        .relaxed = KEPT("0"), .other = KEPT(KERNEL)),
    ASK("cudnnCreate", create_cudnn, .before = destroy_cudnn,
        .own = SPOILED("INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"), .relaxed = KEPT("0"),
        .other = KEPT(KERNEL)),
    ASK("cublasDestroy", destroy_cublas, .own = SPOILED("SUCCESS"), .other = SPOILED("SUCCESS")),
    ASK("cudnnDestroy", destroy_cudnn, .own = SPOILED("INTERNAL_ERROR"), .relaxed = KEPT("0"),
        .other = KEPT(KERNEL)),
    ASK("curandDestroyGenerator", destroy_curand, .before = seeded_uniform,
        .own = SPOILED("SUCCESS"), .relaxed = KEPT("0"), .other = KEPT(KERNEL)),
};
/* clang-format on */

/* ---- Asking ---- */

typedef struct situation {
    CUstreamCaptureMode mode;
    unsigned flags;
} situation;

static const char *const mode_names[] = {[CU_STREAM_CAPTURE_MODE_GLOBAL] = "global",
                                         [CU_STREAM_CAPTURE_MODE_THREAD_LOCAL] = "thread-local",
                                         [CU_STREAM_CAPTURE_MODE_RELAXED] = "relaxed"};
static const char *const flag_names[] = {
    [CU_STREAM_DEFAULT] = "blocking", [CU_STREAM_NON_BLOCKING] = "non-blocking"};

static const char *expected_answer(const question *asked, situation in, bool on_other_thread) {
    if (asked->blocking && in.flags == CU_STREAM_DEFAULT)
        return asked->blocking;
    if (!on_other_thread)
        return asked->relaxed && in.mode == CU_STREAM_CAPTURE_MODE_RELAXED ? asked->relaxed
                                                                           : asked->own;
    if (asked->global && in.mode == CU_STREAM_CAPTURE_MODE_GLOBAL)
        return asked->global;
    return asked->other ? asked->other : KEPT(KERNEL);
}

static void check(situation in, const char *name, const char *expected) {
    char section[64];
    snprintf(section, sizeof section, "capture/%s/%s", mode_names[in.mode], flag_names[in.flags]);
    answer_check(section, name, expected);
}

static void prepare(const question *asked, unsigned flags) {
    scene_start(flags);
    if (asked->prepare)
        asked->prepare();
    if (asked->before)
        assert_string_equal(asked->before(), "SUCCESS");
    OK(cuCtxSynchronize());
    scene_clear_output();
}

static void answer_replay(CUgraphExec executable) {
    OK(cuGraphLaunch(executable, scene.stream));
    answer_add("%.7g", scene_take_output());
}

/* How far a question goes once its capture has given a graph. */
typedef enum depth { ONLY_CAPTURE, REPLAYS, REPLAYS_AND_CALL } depth;

static void answer_replays(const question *asked, CUgraph graph, depth how_far) {
    CUgraphExec executable;
    OK(cuCtxSynchronize());
    answer_add("before %.7g instantiate", scene_take_output());
    scene.pinned[0] = 3;
    scene.pageable[0] = 3;
    require(answer_status(driver_word(cuGraphInstantiate(&executable, graph, 0))));
    answer_add("replays");
    answer_replay(executable);
    answer_replay(executable);
    if (how_far == REPLAYS_AND_CALL) {
        answer_add("direct %s", asked->call());
        answer_add("%.7g replay", scene_take_output());
        answer_replay(executable);
    }
    OK(cuGraphExecDestroy(executable));
}

static void ask_on_own_thread(const question *asked, situation in, depth how_far) {
    prepare(asked, in.flags);
    OK(cuStreamBeginCapture(scene.stream, in.mode));
    answer_status(asked->call());
    CUgraph graph = answer_end_of_capture(scene.stream);
    if (graph && how_far != ONLY_CAPTURE)
        answer_replays(asked, graph, how_far);
    if (graph)
        OK(cuGraphDestroy(graph));
    scene_finish();
    check(in, asked->name, expected_answer(asked, in, false));
}

static void *call_in_context(void *asked) {
    OK(cuCtxSetCurrent(gpu.context));
    answer_status(((const question *)asked)->call());
    return NULL;
}

/* This thread captures a launch, while another makes the call on a blocking stream of its own. */
static void answer_on_other_thread(const question *asked, situation in) {
    CUstream capturing;
    pthread_t thread;
    prepare(asked, CU_STREAM_DEFAULT);
    OK(cuStreamCreate(&capturing, in.flags));
    OK(cuStreamBeginCapture(capturing, in.mode));
    OK(launch_kernel(capturing, scene.output, scene.input, 5));
    OK(pthread_create(&thread, NULL, call_in_context, (void *)asked));
    OK(pthread_join(thread, NULL));
    CUgraph graph = answer_end_of_capture(capturing);
    if (graph)
        OK(cuGraphDestroy(graph));
    OK(cuStreamDestroy(capturing));
    scene_finish();
}

static void ask_library(const question *asked, situation in, depth how_far) {
    ask_on_own_thread(asked, in, how_far);
    if (!asked->other)
        return;
    char name[128];
    snprintf(name, sizeof name, "another thread: %s", asked->name);
    answer_on_other_thread(asked, in);
    check(in, name, expected_answer(asked, in, true));
}

/* Asks in each mode from `first` on, with a blocking and a non-blocking stream. */
static void in_each_situation(CUstreamCaptureMode first, void (*ask)(situation)) {
    for (unsigned mode = first; mode < COUNT(mode_names); mode++)
        for (unsigned flags = 0; flags < COUNT(flag_names); flags++)
            ask((situation){.mode = mode, .flags = flags});
}

static void ask_driver(situation in) {
    for (size_t i = 0; i < COUNT(driver_questions); i++)
        ask_on_own_thread(&driver_questions[i], in, REPLAYS);
    ask_on_own_thread(&unjoined_fork, in, REPLAYS);
}

static void ask_driver_on_other_thread(situation in) {
    for (size_t i = 0; i < COUNT(driver_questions); i++) {
        const question *asked = &driver_questions[i];
        char name[128];
        snprintf(name, sizeof name, "%s, %s: %s", mode_names[in.mode], flag_names[in.flags],
                 asked->name);
        answer_on_other_thread(asked, in);
        answer_check("capture/another-thread", name, expected_answer(asked, in, true));
    }
}

static void ask_libraries(situation in) {
    for (size_t i = 0; i < COUNT(library_questions); i++)
        ask_library(&library_questions[i], in, REPLAYS_AND_CALL);
    for (size_t i = 0; i < COUNT(handle_questions); i++)
        ask_library(&handle_questions[i], in, ONLY_CAPTURE);
}

static void test_driver_calls_on_the_capturing_thread(void **state) {
    in_each_situation(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, ask_driver);
}

static void test_driver_calls_on_another_thread(void **state) {
    in_each_situation(CU_STREAM_CAPTURE_MODE_GLOBAL, ask_driver_on_other_thread);
}

static void test_library_calls(void **state) {
    in_each_situation(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, ask_libraries);
}

static void test_the_expected_answers_are_the_cards(void **state) {
    assert_expectations_are_recorded("capture/");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_driver_calls_on_the_capturing_thread),
        cmocka_unit_test(test_driver_calls_on_another_thread),
        cmocka_unit_test(test_library_calls),
        cmocka_unit_test(test_the_expected_answers_are_the_cards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
