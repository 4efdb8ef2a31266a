/* The known-answer checks of fast routes: that they and the doubles catch bugs planted in the
 * kernels' source, and that a route which fails gives way to a plain one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "devices/cuda/check.h"
#include "devices/cuda/known_answer.h"
#include "tests/cuda/fused_case.h"
#include "tests/cuda/rig.h"
#include "tests/doubles/use.h"
#include "tests/support/session.h"

static rig r;

/* ---- Planted bugs ---- */

/* How the process that runs a check ends. The doubles end it themselves at a finding. */
enum { PASSES = 0, WRONG_ANSWER = 1, OTHER_FAILURE = 2, FINDING = 86 };

typedef struct bug {
    const rn_cuda_route *const *routes;
    const char *route; /* its name */
    const char *right, *wrong;
    int outcome;
} bug;

/* clang-format off */
static const bug bugs[] = {
    {rn_cuda_reduce_routes, "NVRTC reduce", "gap >= stride", "gap > stride", WRONG_ANSWER},
    {rn_cuda_normalize_routes, "NVRTC normalize",
     "shared[thread] = value;\n    __syncthreads();", "shared[thread] = value;", FINDING},
    {rn_cuda_map_routes, "NVRTC elementwise", "count - vectors * V)", "0)", WRONG_ANSWER},
    {rn_cuda_map_routes, "NVRTC elementwise", "cvt.rn.bf16.f32", "cvt.rn.f16.f32", WRONG_ANSWER},
    {rn_cuda_assemble_routes, "NVRTC assemble", " && is_vector_aligned(address)", "", FINDING},
    {rn_cuda_gather_routes, "NVRTC gather", " && is_vector_aligned(address)", "", FINDING},
    {rn_cuda_normalize_routes, "NVRTC normalize", "(x - mean) * unit", "x * unit", WRONG_ANSWER},
    {rn_cuda_scan_routes, "NVRTC scan", "pack.at[V - 1 - k]", "pack.at[k]", WRONG_ANSWER},
    {rn_cuda_conv_routes, "NVRTC depthwise convolution", "left + s * step < 0 || ", "", WRONG_ANSWER},
    {rn_cuda_pool_grad_routes, "NVRTC pooling gradient", "dy.at[k] / cells", "dy.at[k]", WRONG_ANSWER},
    {rn_cuda_top_k_routes, "NVRTC top-k by selection", "keys[j] <= best.value", "keys[j] < best.value",
     WRONG_ANSWER},
    {rn_cuda_top_k_routes, "NVRTC radix sort", "? at : origins[at]", "? at : at", WRONG_ANSWER},
    {rn_cuda_scatter_routes, "NVRTC sorted scatter", "head > 0 && keys[head - 1] == run", "false",
     FINDING},
    {rn_cuda_resample_routes, "NVRTC resample", "j, sum, line.weight", "j, sum, 1", WRONG_ANSWER},
    {rn_cuda_random_routes, "NVRTC Philox", "skipped & 2 ? high : low", "low", WRONG_ANSWER},
    {rn_cuda_matmul_routes, "NVRTC gemv", "lane < rows && warp < n", "lane < rows", FINDING},
    {rn_cuda_matmul_routes, "NVRTC tiled matmul", "left, right, sums);\n            __syncthreads();",
     "left, right, sums);", FINDING},
    {rn_cuda_conv_routes, "NVRTC direct convolution", " && x >= 0 && x < width", " && x > 0 && x < width",
     WRONG_ANSWER},
    {rn_cuda_integer_matmul_routes, "NVRTC integer gemv", "UNROLLED(level, 5)", "UNROLLED(level, 4)", WRONG_ANSWER},
    {rn_cuda_integer_conv_routes, "NVRTC integer gemm", "cell < 0 ? 0", "cell < 0 ? 0 - zero", WRONG_ANSWER},
    {rn_cuda_integer_conv_routes, "NVRTC integer grouped convolution", "[column * (Index)p.b_zero_step]", "[0]",
     WRONG_ANSWER},
};
/* clang-format on */

static const bug *planted;

static const rn_cuda_route *route_of(const bug *b) {
    const rn_cuda_route *const *at = b->routes;
    while (strcmp((*at)->name, b->route) != 0)
        at++;
    return *at;
}

static rn_status generate_with_bug(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    RN_TRY(route_of(planted)->generate(jit, desc));
    const char *source = rn_text_chars(&jit->source);
    const char *at = strstr(source, planted->right);
    if (!at)
        return rn_fail(RN_INTERNAL, "the source no longer has '%s'", planted->right);
    rn_text changed = {0};
    rn_text_printf(&changed, "%.*s%s%s", (int)(at - source), source, planted->wrong,
                   at + strlen(planted->right));
    rn_text_release(&jit->source);
    jit->source = changed;
    return RN_OK;
}

static int run_check(const bug *b, bool plants) {
    rn_cuda_route route = *route_of(b);
    planted = b;
    if (plants)
        route.generate = generate_with_bug;
    rig_open_doubles(&r, "13");
    require(!rn_cuda_refusal((rn_cuda_gpu *)r.gpu, RN_NVRTC));
    if (rn_cuda_route_passes((rn_cuda_gpu *)r.gpu, &route))
        return PASSES;
    return strstr(r.log, "it gave a wrong answer") ? WRONG_ANSWER : OTHER_FAILURE;
}

static int outcome_of(const bug *b, bool plants) {
    fflush(NULL);
    pid_t child = fork();
    require(child >= 0);
    if (child == 0)
        _exit(run_check(b, plants));
    int status = 0;
    require(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void planted_bugs_are_caught(void **state) {
    for (size_t i = 0; i < (full_run() ? RN_COUNT(bugs) : 2); i++) {
        assert_int_equal(outcome_of(&bugs[i], false), PASSES);
        int outcome = outcome_of(&bugs[i], true);
        if (outcome != bugs[i].outcome)
            fail_test("'%s' in %s ended with %d", bugs[i].wrong, bugs[i].route, outcome);
    }
}

/* ---- After a failure ---- */

/* Kernels give wrong answers only while this case's check runs. */
static void assert_gives_way(kernel_case *c, const char *warning, const char *plain_kernel) {
    rn_kernel *kernel;
    rn_constant *none[RN_MAX_MAP_INPUTS] = {0};
    doubles_set("WRONG", "nvrtc");
    assert_ok(case_prepare(r.gpu, c, none, &kernel));
    kernel->destroy(kernel);
    doubles_set("WRONG", NULL);
    assert_string_equal(check_case(r.gpu, c).kernel, plain_kernel);
    assert_int_equal(count_occurrences(r.log, warning), 1);
    case_release(c);
}

static void a_route_that_fails_gives_way_with_one_warning(void **state) {
    kernel_case c;
    rig_open_doubles(&r, "13");
    require(!rn_cuda_refusal((rn_cuda_gpu *)r.gpu, RN_NVRTC));
    case_axis(&c, RN_NORMALIZE, RN_F16, (rn_axis_desc){.outer = 3, .length = 40, .inner = 1});
    case_fuse_before(&c, RN_EW_ADD, 40, true);
    assert_gives_way(&c, "warning: Normalising rows in registers is turned off on /device:GPU:0",
                     "NVRTC normalize");

    /* This route has no plain form. It is skipped, and then the compiler does not fuse. */
    case_draw(&c, RN_RANDOM_UNIFORM, 9);
    case_fuse_after(&c, RN_EW_MUL, 9);
    doubles_set("WRONG", "nvrtc");
    assert_false(check_case(r.gpu, &c).supported);
    doubles_set("WRONG", NULL);
    assert_false(check_case(r.gpu, &c).supported);
    assert_int_equal(count_occurrences(r.log, "Philox with an epilogue is turned off"), 1);
    case_release(&c);

    if (full_run()) {
        case_windows(&c, RN_CONV, RN_F16, square_windows(2, 5, 8, 3, 2));
        case_fuse_after(&c, RN_EW_MAX, 8);
        case_fuse_before(&c, RN_EW_ADD, 8, false);
        assert_gives_way(&c, "warning: The window kernel is turned off",
                         "NVRTC depthwise convolution");
    }
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(planted_bugs_are_caught), /* it forks, so it comes before any CUDA call */
        cmocka_unit_test(a_route_that_fails_gives_way_with_one_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
