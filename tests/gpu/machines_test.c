/* Machines of other shapes: two GPUs, old and new ones, little memory, and many threads. */
#include <pthread.h>

#include "tests/gpu/scene.h"

/* ---- Several GPUs ---- */

static const char back_and_forth[] = "input x: f32[n, n]\n"
                                     "with device('/GPU:0') { a = tanh(x @ x) }\n"
                                     "with device('/GPU:1') { b = tanh(a @ x) }\n"
                                     "with device('/GPU:0') { c = tanh(b @ a) }\n"
                                     "output b, c";

static void check_two_gpus(const char *capabilities) {
    scene s;
    use_doubles("13");
    doubles_set("GPUS", "2");
    doubles_set("CAPABILITY", capabilities);
    scene_open(&s, back_and_forth, "soft_placement=false gpu_replay=false", 6);
    assert_runs_as_on_cpu(&s, back_and_forth, 6);
    assert_placed(&s, "b", GPU_1);
    assert_placed(&s, "c", GPU_0);
    doubles_reset_counts();
    assert_ok(scene_run(&s));
    assert_int_equal(doubles_count().allocations, 0);
    assert_int_equal(doubles_count().launches, 3);
    scene_close(&s);
    assert_all_returned();
}

static void test_two_gpus(void **state) {
    check_two_gpus("86");
}
static void test_two_gpus_of_different_generations(void **state) {
    check_two_gpus("75,120");
}

static void test_a_gpu_that_is_too_old_is_passed_over(void **state) {
    scene s;
    use_doubles("13");
    doubles_set("GPUS", "2");
    doubles_set("CAPABILITY", "35,86");
    scene_open(&s, every_library, "soft_placement=false", 2);
    assert_runs_as_on_cpu(&s, every_library, 2);
    assert_int_equal(rn_session_device(s.session, 1, 0)->compute_capability, 86);
    assert_null(rn_session_device(s.session, 1, 1));
    scene_close(&s);
    assert_all_returned();
}

/* ---- Releases, drivers and GPUs ---- */

static void test_what_suits_what(void **state) {
    static const struct {
        const char *release, *driver, *capability, *device;
    } cases[] = {
        {"11.2", "11020", "50", GPU_0}, {"11.2", "13000", "75", GPU_0},
        {"12", "12000", "61", GPU_0},  /* a driver older than the toolkit, in its major version */
        {"12", "12080", "120", GPU_0}, /* a GPU newer than NVRTC, which takes PTX */
        {"13", "12040", "86", CPU_0},   {"13", "13000", "70", CPU_0},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        scene s;
        use_doubles(cases[i].release);
        doubles_set("DRIVER", cases[i].driver);
        doubles_set("CAPABILITY", cases[i].capability);
        scene_open(&s, every_library, "", 2);
        assert_runs_as_on_cpu(&s, every_library, 2);
        static const char *const nodes[] = {"features", "scores", "noise", "result"};
        for (size_t node = 0; node < COUNT(nodes); node++)
            assert_placed(&s, nodes[node], cases[i].device);
        scene_close(&s);
        assert_all_returned();
    }
}

/* Neither cuBLAS nor cuDNN has bf16 before compute capability 8.0. */
static void test_bf16_on_a_gpu_without_it(void **state) {
    static const char source[] =
        "input x: f32[n, 4, 4, 4]\nwith device('/GPU:0') {\n"
        "  whole = cast(round(x * 2), bf16)\n"
        "  image = conv2d(whole, ones([2, 2, 4, 4], bf16), strides=1, padding='VALID')\n"
        "  y = cast(max_pool(image, ksize=2, strides=1, padding='SAME') @ ones([4, 1], bf16), "
        "f32)\n}";
    scene s;
    use_doubles("13");
    doubles_set("CAPABILITY", "75");
    scene_open(&s, source, "soft_placement=false", 2);
    assert_runs_as_on_cpu(&s, source, 2);
    scene_close(&s);
}

/* With more tiles than blocks, each block uses its shared memory again, and needs a last barrier.
 */
static void test_work_that_outnumbers_the_multiprocessors(void **state) {
    static const char source[] = "input x: f32[n, 700]\nwith device('/GPU:0') {\n"
                                 "  a = transpose(x)\n  b = reduce_sum(x, axis=1)\n"
                                 "  c, at = top_k(x, k=3)\n}\noutput a, b, c";
    scene s;
    use_doubles("13");
    scene_open(&s, source, "soft_placement=false", 40);
    assert_runs_as_on_cpu(&s, source, 40);
    scene_close(&s);
}

/* ---- Memory ---- */

/* With 256 rows, x and y take 256 KiB each. */
static const char square[] = "input x: f32[n, n]\nwith device('/GPU:0') { y = exp(x) }";

static void test_only_what_the_plan_needs_is_taken(void **state) {
    scene s;
    use_doubles("13");
    scene_open(&s, square, "soft_placement=false", 256);
    assert_int_equal(doubles_count().live_bytes, 0);
    assert_ok(scene_run(&s));
    assert_in_range(doubles_count().live_bytes, 256 << 10, (512 + 4) << 10);
    scene_close(&s);
    assert_all_returned();
}

static void check_too_little_memory(const char *soft, const char *strict) {
    scene s;
    scene_open(&s, square, soft, 256);
    assert_runs_as_on_cpu(&s, square, 256);
    assert_placed(&s, "y", CPU_0);
    assert_contains(s.warnings, "memory");
    assert_in_range(doubles_count().live_bytes, 0, 100000);
    scene_close(&s);

    scene_open(&s, square, strict, 256);
    assert_fails(scene_run(&s), RN_OUT_OF_MEMORY, "GPU:0");
    scene_close(&s);
    assert_all_returned();
}

static void test_a_full_gpu(void **state) {
    use_doubles("13");
    doubles_set("MEMORY", "100000");
    check_too_little_memory("", "soft_placement=false");
}

static void test_a_memory_limit(void **state) {
    use_doubles("13");
    check_too_little_memory("gpu_memory_limit=100000",
                            "gpu_memory_limit=100000 soft_placement=false");
}

/* ---- Threads ---- */

enum { THREADS = 6, RUNS = 20 };

typedef struct worker {
    pthread_t thread;
    rn_session *shared;
    scene own, wanted; /* these lend their tensors */
    int mistakes;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    for (int run = 0; run < RUNS; run++)
        w->mistakes += rn_session_run(w->shared, w->own.feeds, w->own.feed_count, w->own.fetches,
                                      w->own.fetch_count) != RN_OK ||
                       !scenes_agree(&w->own, &w->wanted);
    return NULL;
}

/* Pairs of threads share a shape, and all start before anything has been planned. */
static void test_many_threads_on_one_session(void **state) {
    static worker workers[THREADS];
    scene s;
    use_doubles("13");
    doubles_set("GPUS", "2");
    scene_open(&s, back_and_forth, "soft_placement=false gpu_replay=false", 1);
    for (int i = 0; i < THREADS; i++) {
        workers[i].shared = s.session;
        scene_open(&workers[i].own, back_and_forth, "disable=cuda", 3 + i / 2);
        scene_open(&workers[i].wanted, back_and_forth, "disable=cuda", 3 + i / 2);
        assert_ok(scene_run(&workers[i].wanted));
    }
    for (worker *w = workers; w < workers + THREADS; w++)
        require(pthread_create(&w->thread, NULL, work, w) == 0);
    for (worker *w = workers; w < workers + THREADS; w++)
        pthread_join(w->thread, NULL);
    for (worker *w = workers; w < workers + THREADS; w++) {
        assert_int_equal(w->mistakes, 0);
        scene_close(&w->own);
        scene_close(&w->wanted);
    }
    require(doubles_count().library_work >= 3 * THREADS * RUNS);
    scene_close(&s);
    assert_all_returned();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_two_gpus),
        cmocka_unit_test(test_two_gpus_of_different_generations),
        cmocka_unit_test(test_a_gpu_that_is_too_old_is_passed_over),
        cmocka_unit_test(test_what_suits_what),
        cmocka_unit_test(test_bf16_on_a_gpu_without_it),
        cmocka_unit_test(test_work_that_outnumbers_the_multiprocessors),
        cmocka_unit_test(test_only_what_the_plan_needs_is_taken),
        cmocka_unit_test(test_a_full_gpu),
        cmocka_unit_test(test_a_memory_limit),
        cmocka_unit_test(test_many_threads_on_one_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
