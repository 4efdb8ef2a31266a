/* Whole runs replayed as CUDA graphs on the doubles: their answers, their cost, and their failures.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/gpu/scene.h"

#define STRICT "soft_placement=false"
#define PLAIN "soft_placement=false gpu_replay=false"
#define CLASSIFIER RUNNEL_SOURCE_DIR "/examples/fashion/model.rnl"
#define TRAINING RUNNEL_SOURCE_DIR "/bench/gpu/train.rnl"

/* The first run is plain, and the next two may each capture a graph. */
enum { WARM_RUNS = 3 };

/* The same graph with and without replay. */
typedef struct pair {
    scene replayed, plain;
    uint64_t runs;
} pair;

static void pair_open(pair *p, const char *source, int64_t rows) {
    scene_open(&p->replayed, source, STRICT, rows);
    scene_open(&p->plain, source, PLAIN, rows);
    p->runs = 0;
}

static void pair_load(pair *p, const char *path, int64_t rows) {
    scene_load(&p->replayed, path, STRICT, rows);
    scene_load(&p->plain, path, PLAIN, rows);
    p->runs = 0;
}

static doubles_counts counted_run(scene *s) {
    doubles_reset_counts();
    assert_ok(scene_run(s));
    return doubles_count();
}

/* Runs both on the same new feeds, requires the same bits, and returns what replaying cost. */
static doubles_counts pair_run(pair *p, int64_t rows) {
    p->runs++;
    scene_feed_anew(&p->plain, rows, p->runs);
    scene_feed_anew(&p->replayed, rows, p->runs);
    assert_int_equal(counted_run(&p->plain).captures, 0);
    doubles_counts counts = counted_run(&p->replayed);
    if (!scenes_are_identical(&p->replayed, &p->plain))
        fail_test("run %d differs from the plain one", (int)p->runs);
    return counts;
}

static void pair_warm(pair *p) {
    for (int run = 0; run < WARM_RUNS; run++)
        pair_run(p, 0);
}

static void pair_close(pair *p) {
    scene_close(&p->replayed);
    scene_close(&p->plain);
    assert_all_returned();
}

static void assert_one_launch_and_one_wait(doubles_counts counts) {
    assert_int_equal(counts.graph_launches, 1);
    assert_int_equal(counts.waits, 1);
    assert_int_equal(counts.launches + counts.library_work + counts.library_waits, 0);
    assert_int_equal(counts.uploads + counts.downloads + counts.copies + counts.fills, 0);
    assert_int_equal(counts.allocations + counts.captures + counts.graph_updates, 0);
}

/* Requires that, and the plain answers, of every run once it is warm. */
static void assert_steady(pair *p, int runs) {
    pair_warm(p);
    for (int run = 0; run < runs; run++)
        assert_one_launch_and_one_wait(pair_run(p, 0));
    assert_string_equal(p->replayed.warnings, "");
}

/* ---- Steady runs ---- */

static void test_every_library_replays(void **release) {
    pair p;
    use_doubles(*release);
    pair_open(&p, every_library, 2);
    assert_int_equal(pair_run(&p, 0).captures, 0);
    doubles_counts second = pair_run(&p, 0);
    require(second.graph_launches > 0);
    assert_int_equal(second.spoiled_captures + second.allocation_nodes, 0);
    assert_one_launch_and_one_wait(pair_run(&p, 0));
    assert_steady(&p, 30);
    pair_close(&p);
}

/* It has older calls for instantiating and for updating. The known-answer check makes both. */
static void test_cuda_11_replays(void **state) {
    pair p;
    use_doubles("11.2");
    pair_open(&p, every_library, 2);
    assert_steady(&p, 2);
    pair_close(&p);
}

static void test_the_classifier_gives_tensorflows_logits(void **state) {
    scene s;
    rn_tensor *images, *logits;
    use_doubles("13");
    scene_load(&s, CLASSIFIER, STRICT, 32);
    assert_ok(rn_tensor_load(RUNNEL_SOURCE_DIR "/tests/gpu/fashion_images.npy", NULL, &images));
    assert_ok(
        rn_tensor_load(RUNNEL_SOURCE_DIR "/tests/examples/tensorflow_logits.npy", NULL, &logits));
    /* The graph is captured on other pictures, at another address. */
    for (int run = 0; run < 2; run++)
        assert_ok(scene_run(&s));
    rn_tensor_free((rn_tensor *)s.feeds[0].tensor);
    s.feeds[0].tensor = images;
    assert_one_launch_and_one_wait(counted_run(&s));
    require(tensor_is_close(s.fetches[0].tensor, rn_tensor_data(logits)));
    rn_tensor_free(logits);
    scene_close(&s);
    assert_all_returned();
}

static void test_the_classifier_needs_no_copy_nodes_for_a_small_batch(void **state) {
    pair p;
    use_doubles("13");
    pair_load(&p, CLASSIFIER, 1);
    assert_steady(&p, 3);
    /* The doubles count copies when they are captured, so it takes a new plan to see them. */
    pair_run(&p, 2);
    doubles_counts captured = pair_run(&p, 2);
    require(captured.captures == 1 && captured.uploads + captured.downloads == 0);
    /* This feed is over 16 KiB, and a library writes the logits of so many rows. */
    pair_run(&p, 21);
    captured = pair_run(&p, 21);
    require(captured.captures == 1 && captured.uploads == 1 && captured.downloads == 1);
    pair_close(&p);
}

static void test_training_takes_two_graphs(void **state) {
    pair p;
    use_doubles("13");
    pair_load(&p, TRAINING, 2);
    assert_steady(&p, 5);
    assert_int_equal(doubles_count().live_graphs, 2);
    pair_close(&p);
}

static void test_training_with_dropout(void **state) {
    pair p;
    use_doubles("13");
    pair_open(
        &p,
        "input x: f32[n, 6]\ninput labels: i32[n]\nwith device('/GPU:0') {\n"
        "  var w1 = random_normal([6, 9], seed=1)\n  var w2 = random_uniform([9, 2], seed=2)\n"
        "  hidden = dropout(relu(dropout(x, rate=0.1, seed=3) @ w1), rate=0.5, seed=4)\n"
        "  loss = reduce_mean(\n"
        "    sparse_softmax_cross_entropy_with_logits(labels=labels, logits=hidden @ w2))\n"
        "  step = adam(loss, learning_rate=0.01)\n}\noutput loss, hidden, step",
        5);
    assert_steady(&p, 20);
    pair_close(&p);
}

static void test_replayed_draws_are_the_cpus(void **state) {
    scene gpu, cpu;
    use_doubles("13");
    scene_load(&gpu, RUNNEL_SOURCE_DIR "/bench/gpu/draws.rnl", STRICT, 3);
    scene_load(&cpu, RUNNEL_SOURCE_DIR "/bench/gpu/draws.rnl", "disable=cuda", 3);
    for (int run = 0; run < 8; run++) {
        assert_ok(scene_run(&cpu));
        doubles_counts counts = counted_run(&gpu);
        if (run >= WARM_RUNS)
            assert_one_launch_and_one_wait(counts);
        require(tensor_is_close(gpu.fetches[0].tensor, rn_tensor_data(cpu.fetches[0].tensor)));
        assert_memory_equal(rn_tensor_data(gpu.fetches[1].tensor),
                            rn_tensor_data(cpu.fetches[1].tensor), 5 * sizeof(int32_t));
    }
    scene_close(&cpu);
    scene_close(&gpu);
}

static void test_without_nvrtc_curand_draws_between_graphs(void **state) {
    static const char source[] = "input x: f32[n, 4]\nwith device('/GPU:0') {\n"
                                 "  y = x @ random_normal([4, 3], seed=1) }";
    pair p = {0};
    use_doubles("13");
    scene_open(&p.replayed, source, "disable=nvrtc", 2);
    scene_open(&p.plain, source, "disable=nvrtc gpu_replay=false", 2);
    pair_warm(&p);
    doubles_counts counts = pair_run(&p, 0);
    require(counts.graph_launches > 0 && counts.library_waits == 1 && counts.captures == 0);
    pair_close(&p);
}

/* ---- New addresses and new shapes ---- */

static void test_tensors_on_the_gpu_go_through_updates(void **state) {
    enum { PLACES = 5 };
    static const char source[] = "input x: f32[n, n]\nwith device('/GPU:0') { y = tanh(x @ x) }";
    rn_tensor *xs[PLACES], *ys[PLACES];
    pair p;
    use_doubles("13");
    pair_open(&p, source, 4);
    rn_session *session = p.replayed.session;
    assert_ok(scene_run(&p.replayed));
    for (int i = 0; i < PLACES; i++) {
        assert_ok(rn_tensor_create_on(session, GPU_0, RN_F32, 2, (int64_t[]){4, 4}, &xs[i]));
        assert_ok(rn_tensor_create_on(session, GPU_0, RN_F32, 2, (int64_t[]){4, 4}, &ys[i]));
    }
    for (int run = 0; run < 3 * PLACES; run++) {
        rn_tensor *x = xs[run % PLACES], *y = ys[run % PLACES];
        scene_feed_anew(&p.plain, 0, (uint64_t)run);
        assert_ok(scene_run(&p.plain));
        assert_ok(rn_tensor_copy(x, p.plain.feeds[0].tensor));
        doubles_reset_counts();
        assert_ok(rn_session_run(session, &(rn_feed){"x", x}, 1, &(rn_fetch){"y", y}, 1));
        doubles_counts counts = doubles_count();
        if (run >= WARM_RUNS)
            require(counts.graph_updates == 1 && counts.graph_launches == 1 &&
                    counts.instantiations == 0);
        assert_ok(rn_tensor_copy(p.replayed.fetches[0].tensor, y));
        require(scenes_are_identical(&p.replayed, &p.plain));
    }
    for (int i = 0; i < PLACES; i++) {
        rn_tensor_free(xs[i]);
        rn_tensor_free(ys[i]);
    }
    pair_close(&p);
}

static const char two_layers[] =
    "input x: f32[n, 16]\nwith device('/GPU:0') { y = relu(x @ ones([16, 64])) @ ones([64, 2]) }";

static void test_a_regrown_arena_is_captured_again(void **state) {
    pair p;
    use_doubles("13");
    pair_open(&p, two_layers, 2);
    pair_warm(&p);
    for (int64_t rows = 500; rows < 10000; rows *= 4) {
        pair_run(&p, rows);
        assert_int_equal(pair_run(&p, 2).graph_launches, 1);
        assert_one_launch_and_one_wait(pair_run(&p, 2));
    }
    pair_close(&p);
}

/* A segment keeps 64 plans. */
static void test_graphs_are_freed_with_their_plans(void **state) {
    pair p;
    use_doubles("13");
    pair_open(&p, two_layers, 1);
    for (int64_t rows = 150; rows > 0; rows--) {
        pair_run(&p, rows);
        doubles_counts counts = pair_run(&p, rows);
        require(counts.graph_launches > 0 && counts.live_graphs <= 64);
    }
    pair_close(&p);
}

static void test_a_very_large_feed_stays_outside_the_graph(void **state) {
    pair p;
    use_doubles("13");
    pair_open(&p, "input x: f32[n, 1024]\nwith device('/GPU:0') { y = x[0:2, 0:3] * 2 }", 4100);
    pair_warm(&p);
    doubles_counts counts = pair_run(&p, 0);
    require(counts.uploads == 33 && counts.graph_launches == 1 && counts.launches == 0);
    pair_close(&p);
}

static void test_loops_and_conds(void **state) {
    pair p;
    use_doubles("13");
    pair_open(&p,
              "input x: f32[n, 4]\n"
              "def more(i, h) { return i < 7 }\n"
              "def cell(i, h) {\n"
              "  z = h @ ones([4, 4]) / 4 + x * random_uniform([4], seed=1)\n"
              "  return i + 1, cond(reduce_sum(z) > 0, tanh, sin, z)\n"
              "}\n"
              "_, last = while_loop(more, cell, [0, x])\noutput last",
              3);
    for (int run = 0; run < 10; run++)
        require(pair_run(&p, 0).graph_launches >= (run ? 7 : 1));
    pair_close(&p);
}

static void test_two_gpus(void **state) {
    pair p;
    use_doubles("13");
    doubles_set("GPUS", "2");
    pair_open(&p,
              "input x: f32[n, n]\nwith device('/GPU:0') { a = tanh(x @ x) }\n"
              "with device('/GPU:1') { b = tanh(a @ x) }\n"
              "with device('/GPU:0') { c = tanh(b @ a) }\noutput b, c",
              4);
    pair_warm(&p);
    doubles_counts counts = pair_run(&p, 0);
    require(counts.graph_launches >= 3 && counts.launches + counts.library_work == 0);
    pair_close(&p);
}

/* The product has so long a sum that cuBLAS wants a workspace for it. */
static void test_the_workspace_respects_a_small_limit(void **state) {
    static const char source[] =
        "input x: f32[1, 8192]\nwith device('/GPU:0') { y = x @ transpose(x) }";
    static const struct {
        const char *options;
        int64_t max_bytes;
        bool has_workspace;
    } cases[] = {{STRICT, 5 << 20, true},
                 {STRICT " gpu_memory_limit=4000000", 200000, true},
                 {STRICT " gpu_memory_limit=70000", 70000, false}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        scene s;
        use_doubles("13");
        scene_open(&s, source, cases[i].options, 1);
        for (int run = 0; run < WARM_RUNS; run++)
            assert_runs_as_on_cpu(&s, source, 1);
        assert_int_equal(doubles_count().allocation_nodes == 0, cases[i].has_workspace);
        assert_in_range(doubles_count().live_bytes, 1, cases[i].max_bytes);
        assert_one_launch_and_one_wait(counted_run(&s));
        scene_close(&s);
    }
}

/* ---- Faults ---- */

static void assert_fault(pair *p, int32_t index, int32_t divisor, const char *op,
                         const char *what) {
    *(int32_t *)rn_tensor_data(p->replayed.feeds[1].tensor) = index;
    *(int32_t *)rn_tensor_data(p->replayed.feeds[2].tensor) = divisor;
    doubles_reset_counts();
    assert_fails(scene_run(&p->replayed), RN_INVALID_ARGUMENT, what);
    assert_contains(rn_error_message(), op);
    require(doubles_count().graph_launches == 1 && doubles_count().launches == 0);
}

/* The state names a call to fail, which turns zero-copy off so that the record is downloaded. */
static void test_a_fault_names_its_op(void **failing_call) {
    pair p;
    use_doubles("13");
    doubles_set("FAIL", *failing_call);
    pair_open(&p,
              "input x: f32[5]\ninput at: i32[3]\ninput by: i32[3]\nwith device('/GPU:0') {\n"
              "  picked = gather(x, at)\n  ratio = floordiv([7, 8, 9], by + 1)\n}\n"
              "output picked, ratio",
              1);
    pair_warm(&p);
    for (int round = 0; round < 2; round++) {
        assert_fault(&p, 9, 0, "'picked'", "index 9 is out of range for an axis of size 5");
        assert_fault(&p, 0, -1, "'ratio'", "division by zero");
        assert_int_equal(pair_run(&p, 0).graph_launches, 1);
    }
    if (*failing_call)
        assert_contains(p.replayed.warnings, "Zero-copy access to pinned memory is turned off");
    else
        assert_one_launch_and_one_wait(pair_run(&p, 0));
    pair_close(&p);
}

/* ---- Failures ---- */

static void test_a_spoilt_capture_backs_off_and_recovers(void **state) {
    pair p;
    use_doubles("13");
    pair_open(&p, every_library, 2);
    pair_warm(&p);
    /* A new shape's plan needs a capture, and no longer the known-answer checks. */
    doubles_set("SPOIL", "3");
    doubles_set("SPOIL_AFTER", "3");
    char history[18] = "";
    for (size_t run = 0; run + 1 < sizeof history; run++) {
        doubles_counts counts = pair_run(&p, run ? 0 : 3);
        history[run] = counts.graph_launches ? 'R' : counts.spoiled_captures ? 'x' : '.';
    }
    assert_string_equal(history, ".x.x...x.......RR");
    assert_string_equal(p.replayed.warnings, "");
    pair_close(&p);
}

/* Returns whether the rule made a call fail. */
static bool survives(const char *call, int nth, const char *onwards) {
    enum { RUNS = 4 };
    char rule[64];
    pair p;
    snprintf(rule, sizeof rule, "%s:%d%s", call, nth, onwards);
    use_doubles("13");
    pair_open(&p, every_library, 2);
    pair_run(&p, 0);
    doubles_set("FAIL", rule);
    int64_t failures = 0;
    for (int run = 0; run < RUNS; run++)
        failures += pair_run(&p, 0).failures;
    doubles_set("FAIL", NULL);
    pair_run(&p, 0);
    doubles_counts counts = pair_run(&p, 0);
    /* One failure is soon forgotten, unless it has turned a fast path off and said so. */
    if (!*onwards && !strstr(p.replayed.warnings, "is turned off") && counts.graph_launches != 1)
        fail_test("FAIL=%s ends replay without a warning", rule);
    pair_close(&p);
    return failures > 0;
}

static void test_no_failure_of_replay_fails_a_run(void **state) {
    static const char *const calls[] = {"cuStreamCreate",
                                        "cuStreamBeginCapture",
                                        "cuStreamEndCapture",
                                        "cuGraphInstantiate",
                                        "cuGraphExecUpdate",
                                        "cuGraphLaunch",
                                        "cuGraphDestroy",
                                        "cuGraphExecDestroy",
                                        "cuMemHostGetDevicePointer",
                                        "cuMemHostAlloc",
                                        "cuMemAlloc"};
    for (size_t i = 0; i < COUNT(calls); i++) {
        int nth = 1;
        while (survives(calls[i], nth, ""))
            survives(calls[i], nth++, "+");
        if (nth == 1 && strcmp(calls[i], "cuGraphExecDestroy") != 0)
            fail_test("%s is never called", calls[i]);
    }
}

/* These are called when the handles move to the capture stream, and again when they move back. */
static void test_a_failure_to_move_a_handle_falls_back(void **state) {
    require(survives("cublasSetStream", 1, ""));
    require(survives("cublasSetWorkspace", 1, ""));
    require(survives("cudnnSetStream", 1, ""));
}

static void test_a_replay_that_never_works_is_turned_off(void **state) {
    pair p;
    use_doubles("13");
    doubles_set("FAIL", "cuGraphInstantiate");
    pair_open(&p, every_library, 2);
    pair_warm(&p);
    assert_contains(p.replayed.warnings, "Replay as a CUDA graph is turned off on " GPU_0);
    assert_contains(p.replayed.warnings, "cuGraphInstantiateWithFlags failed");
    for (int run = 0; run < 10; run++)
        assert_int_equal(pair_run(&p, 0).captures, 0);
    pair_close(&p);
}

static void test_a_philox_that_fails_its_check_leaves_draws_to_curand(void **state) {
    static const char source[] = "with device('/GPU:0') { y = random_normal([9], seed=3) }";
    scene s, cpu;
    use_doubles("13");
    scene_open(&s, source, STRICT, 1);
    scene_open(&cpu, source, "disable=cuda", 1);
    /* cuRAND passes its own check, and then gives other numbers than our kernel. */
    for (size_t i = 0; rn_session_library(s.session, i); i++)
        continue;
    doubles_set("WRONG", "curand");
    assert_ok(scene_run(&s));
    doubles_set("WRONG", NULL);
    assert_contains(s.warnings, "The Philox kernel is turned off");
    assert_ok(scene_run(&cpu));
    for (int run = 0; run < WARM_RUNS; run++) {
        assert_ok(scene_run(&cpu));
        assert_int_equal(counted_run(&s).library_waits, 1);
        require(scenes_agree(&s, &cpu));
    }
    scene_close(&cpu);
    scene_close(&s);
}

/* A launch that fails inside a capture fails again outside it. */
static void test_a_failed_member_is_named(void **state) {
    scene s;
    use_doubles("13");
    scene_open(&s, every_library, STRICT, 2);
    assert_ok(scene_run(&s));
    doubles_set("FAIL", "cublasGemm");
    assert_fails(scene_run(&s), RN_DEVICE_ERROR, "'scores'");
    doubles_set("FAIL", NULL);
    for (int run = 0; run < WARM_RUNS; run++)
        assert_ok(scene_run(&s));
    assert_one_launch_and_one_wait(counted_run(&s));
    scene_close(&s);
    assert_all_returned();
}

/* ---- Threads and processes ---- */

enum { THREADS = 4, THREAD_RUNS = 40 };

typedef struct worker {
    pthread_t thread;
    rn_session *shared;
    scene own, wanted; /* these lend their tensors */
    int mistakes;
} worker;

/* Every fourth run has a new shape, so that captures keep happening. */
static void *run_shared(void *argument) {
    worker *w = argument;
    for (int run = 0; run < THREAD_RUNS; run++) {
        scene_feed_anew(&w->own, 1 + run / 4, (uint64_t)run + (uintptr_t)w);
        rn_fetch *got = w->own.fetches, *wanted = w->wanted.fetches;
        w->mistakes += rn_session_run(w->shared, w->own.feeds, 1, got, 1) != RN_OK ||
                       rn_session_run(w->wanted.session, w->own.feeds, 1, wanted, 1) != RN_OK ||
                       !scenes_are_identical(&w->own, &w->wanted);
    }
    return NULL;
}

/* Meanwhile, other sessions seed cuRAND and destroy cuBLAS handles, which would spoil a capture. */
static void test_threads_capture_while_sessions_come_and_go(void **state) {
    static worker workers[THREADS];
    scene s;
    use_doubles("13");
    scene_open(&s, two_layers, STRICT, 1);
    for (worker *w = workers; w < workers + THREADS; w++) {
        w->shared = s.session;
        scene_open(&w->own, two_layers, "disable=cuda", 1);
        scene_open(&w->wanted, two_layers, PLAIN, 1);
    }
    for (worker *w = workers; w < workers + THREADS; w++)
        require(pthread_create(&w->thread, NULL, run_shared, w) == 0);
    for (int i = 0; i < 6; i++) {
        scene other;
        scene_open(&other, every_library, STRICT, 2);
        assert_runs_as_on_cpu(&other, every_library, 2);
        scene_close(&other);
    }
    for (worker *w = workers; w < workers + THREADS; w++)
        pthread_join(w->thread, NULL);
    for (worker *w = workers; w < workers + THREADS; w++) {
        assert_int_equal(w->mistakes, 0);
        scene_close(&w->own);
        scene_close(&w->wanted);
    }
    assert_int_equal(doubles_count().spoiled_captures, 0);
    require(doubles_count().graph_launches >= THREAD_RUNS);
    scene_close(&s);
    assert_all_returned();
}

/* The child must leave the driver alone, even when it frees the session. */
static void test_a_forked_child_gets_an_error_and_can_close(void **state) {
    pair p;
    use_doubles("13");
    pair_open(&p, every_library, 2);
    pair_warm(&p);
    pid_t child = fork();
    if (child == 0) {
        doubles_reset_counts();
        bool refuses = scene_run(&p.replayed) != RN_OK && strstr(rn_error_message(), "forked");
        scene_close(&p.replayed);
        _exit(!refuses || doubles_count().waits != 0 || doubles_count().live_graphs != 1);
    }
    int status;
    require(waitpid(child, &status, 0) == child && status == 0);
    assert_one_launch_and_one_wait(pair_run(&p, 0));
    pair_close(&p);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(test_every_library_replays, "13"),
        cmocka_unit_test_prestate(test_every_library_replays, "12"),
        cmocka_unit_test(test_cuda_11_replays),
        cmocka_unit_test(test_the_classifier_gives_tensorflows_logits),
        cmocka_unit_test(test_the_classifier_needs_no_copy_nodes_for_a_small_batch),
        cmocka_unit_test(test_training_takes_two_graphs),
        cmocka_unit_test(test_training_with_dropout),
        cmocka_unit_test(test_replayed_draws_are_the_cpus),
        cmocka_unit_test(test_without_nvrtc_curand_draws_between_graphs),
        cmocka_unit_test(test_tensors_on_the_gpu_go_through_updates),
        cmocka_unit_test(test_a_regrown_arena_is_captured_again),
        cmocka_unit_test(test_graphs_are_freed_with_their_plans),
        cmocka_unit_test(test_a_very_large_feed_stays_outside_the_graph),
        cmocka_unit_test(test_loops_and_conds),
        cmocka_unit_test(test_two_gpus),
        cmocka_unit_test(test_the_workspace_respects_a_small_limit),
        cmocka_unit_test(test_a_fault_names_its_op),
        cmocka_unit_test_prestate(test_a_fault_names_its_op, "cuMemHostGetDevicePointer"),
        cmocka_unit_test(test_a_spoilt_capture_backs_off_and_recovers),
        cmocka_unit_test(test_no_failure_of_replay_fails_a_run),
        cmocka_unit_test(test_a_failure_to_move_a_handle_falls_back),
        cmocka_unit_test(test_a_replay_that_never_works_is_turned_off),
        cmocka_unit_test(test_a_philox_that_fails_its_check_leaves_draws_to_curand),
        cmocka_unit_test(test_a_failed_member_is_named),
        cmocka_unit_test(test_threads_capture_while_sessions_come_and_go),
        cmocka_unit_test(test_a_forked_child_gets_an_error_and_can_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
