/* Which products reach OpenBLAS, seen from a stand-in that is linked in and so is found first. */
#include <string.h>

#include "tests/cpu/openblas/counting.h"
#include "tests/cpu/support.h"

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
    {"an OpenMP build", OPENED, true, RN_BLAS_AUTO, RN_F32, 64, false, false, "SkylakeX", 2},
};

static void product_is_routed(void **state) {
    const routing *r = *state;
    counting = (counting_state){.core = r->core, .parallel = r->parallel, .threads = 8};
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
    if (r->reaches_openblas)
        assert_int_equal(counting.threads, 1);
    assert_int_equal(counting.thread_settings > 1, r->parallel == 2);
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

int main(void) {
    struct CMUnitTest tests[RN_COUNT(routings)];
    for (size_t i = 0; i < RN_COUNT(routings); i++)
        tests[i] = (struct CMUnitTest){.name = routings[i].about,
                                       .test_func = product_is_routed,
                                       .initial_state = (void *)&routings[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
