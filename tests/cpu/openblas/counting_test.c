/* Which products reach OpenBLAS, seen from a stand-in that is linked in and so is found first. */
#include <string.h>

#include "base/platform/thread.h"
#include "tests/cpu/openblas/counting.h"
#include "tests/cpu/support.h"
#include "tests/support/session.h"

typedef struct routing {
    const char *about, *logged; /* NULL if nothing is logged */
    bool reaches_openblas;
    rn_blas blas;
    rn_dtype dtype;
    int64_t side;
    bool constant, disabled;
    const char *core;
    int parallel;
    int64_t depth; /* if it is not the side */
    int threads;   /* that the host has set, if not one */
} routing;

#define OPENED "Successfully opened dynamic library libopenblas"

static const routing routings[] = {
    {"general f32", OPENED, true, RN_BLAS_AUTO, RN_F32, 64, false, false, "SkylakeX", 1},
    {"general f64", "9.8.7", true, RN_BLAS_AUTO, RN_F64, 64, false, false, "SkylakeX", 1},
    {"general f16", OPENED, true, RN_BLAS_AUTO, RN_F16, 64, false, false, "SkylakeX", 1},
    {"a core too new to know", OPENED, true, RN_BLAS_AUTO, RN_F32, 48, false, false, "Next", 1},
    {"small, where it would allocate", OPENED, false, RN_BLAS_AUTO, RN_F32, 40, false, false,
     "SkylakeX", 1},
    {"large f32", OPENED, false, RN_BLAS_AUTO, RN_F32, 112, false, false, "SkylakeX", 1},
    {"large f64", OPENED, true, RN_BLAS_AUTO, RN_F64, 112, false, false, "SkylakeX", 1},
    {"constant weights", NULL, false, RN_BLAS_AUTO, RN_F32, 48, true, false, "SkylakeX", 1},
    {"thin", NULL, false, RN_BLAS_AUTO, RN_F32, 32, false, false, "SkylakeX", 1, 200},
    {"tiny", NULL, false, RN_BLAS_AUTO, RN_F32, 4, false, false, "SkylakeX", 1},
    {"blas=builtin", NULL, false, RN_BLAS_BUILTIN, RN_F32, 48, false, false, "SkylakeX", 1},
    {"blas=openblas", OPENED, true, RN_BLAS_OPENBLAS, RN_F32, 4, true, false, "Prescott", 1},
    {"blas=openblas, bf16", OPENED, true, RN_BLAS_OPENBLAS, RN_BF16, 4, true, false, "Zen", 1},
    {"narrow kernels", "chose its Haswell kernels, which are narrower", false, RN_BLAS_AUTO, RN_F32,
     48, false, false, "Haswell", 1},
    {"disabled", "OpenBLAS is disabled, so the built-in GEMM (AVX-512)", false, RN_BLAS_AUTO,
     RN_F32, 48, false, true, "SkylakeX", 1},
    {"demanded but disabled", "warning: OpenBLAS is disabled", false, RN_BLAS_OPENBLAS, RN_F32, 4,
     false, true, "SkylakeX", 1},
    {"a serial build", "one thread at a time", false, RN_BLAS_AUTO, RN_F32, 48, false, false,
     "SkylakeX", 0},
    {"a serial build, demanded", OPENED, true, RN_BLAS_OPENBLAS, RN_F32, 64, false, false, "Zen",
     0},
    {"an OpenMP build", "OpenMP's", false, RN_BLAS_AUTO, RN_F32, 64, false, false, "SkylakeX", 2},
    {"an OpenMP build, demanded", OPENED, true, RN_BLAS_OPENBLAS, RN_F32, 64, false, false, "Zen",
     2},
    {"threaded by the host", "threads of its own", false, RN_BLAS_AUTO, RN_F32, 64, false, false,
     "SkylakeX", 1, 0, 8},
    {"threaded by the host, demanded", OPENED, true, RN_BLAS_OPENBLAS, RN_F32, 64, false, false,
     "Zen", 1, 0, 8},
};

static void product_is_routed(void **state) {
    const routing *r = *state;
    int threads = r->threads ? r->threads : 1;
    counting = (counting_state){.core = r->core, .parallel = r->parallel, .threads = threads};
    test_cpu cpu;
    rn_device_config config = {
        .threads = 3, .blas = r->blas, .disabled = r->disabled ? RN_LIBRARY_OPENBLAS : 0};
    open_cpu(&cpu, &emulated_avx512, config);
    for (int i = 0; i < 2; i++) {
        kernel_case c;
        product_case(&c, r->dtype, r->side, r->depth ? r->depth : r->side, r->side);
        c.constants = (uint32_t)r->constant << 1;
        assert_contains(finish_case(&cpu, &c).kernel,
                        r->reaches_openblas ? "OpenBLAS" : "AVX-512 gemm");
    }
    /* Two kernels, each launched twice. */
    assert_int_equal(counting.multiply_adds,
                     r->reaches_openblas ? 4 * r->side * r->side * r->side : 0);
    assert_int_equal(counting.most_threads, r->reaches_openblas);
    assert_int_equal(counting.threads, threads);
    assert_int_equal(omp_get_max_threads(), 8);
    assert_int_equal(counting.thread_settings > 0, r->reaches_openblas && threads > 1);
    const char *log = rn_text_chars(&cpu.log);
    if (r->logged) {
        assert_contains(log, r->logged);
        assert_null(strstr(strstr(log, r->logged) + 1, r->logged));
    } else {
        assert_string_equal(log, "");
    }
    assert_string_equal(cpu.backend->library(cpu.backend, 0)->status,
                        r->disabled ? "disabled" : "ok");
    assert_null(cpu.backend->library(cpu.backend, 1));
    close_cpu(&cpu);
}

static void multiply(void *session) {
    rn_tensor_free(fetched(session, "x=[[1.0, 2], [3, 4]]", "y"));
}

static void callers_are_limited_for_the_whole_process(void **state) {
    (void)state;
    counting = (counting_state){.core = "Zen", .parallel = 1, .threads = 8, .microseconds = 50000};
    rn_session *sessions[40];
    rn_thread threads[RN_COUNT(sessions)];
    for (size_t i = 0; i < RN_COUNT(sessions); i++)
        sessions[i] =
            session_for("input x: f32[2, 2]\ny = x @ x", "blas=openblas disable=cuda log=off");
    for (size_t i = 0; i < RN_COUNT(sessions); i++)
        assert_ok(rn_thread_start(&threads[i], multiply, sessions[i]));
    for (size_t i = 0; i < RN_COUNT(sessions); i++) {
        rn_thread_join(&threads[i]);
        rn_session_free(sessions[i]);
    }
    assert_in_range(counting.most_callers, 2, 50 - 24);
    assert_int_equal(counting.most_threads, 1);
    assert_int_equal(counting.threads, 8);
}

int main(void) {
    struct CMUnitTest tests[RN_COUNT(routings) + 1] = {
        [RN_COUNT(routings)] = cmocka_unit_test(callers_are_limited_for_the_whole_process)};
    for (size_t i = 0; i < RN_COUNT(routings); i++)
        tests[i] = (struct CMUnitTest){.name = routings[i].about,
                                       .test_func = product_is_routed,
                                       .initial_state = (void *)&routings[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
