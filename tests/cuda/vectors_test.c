/* The vectorised kernels on the doubles, with prologues and epilogues, against the reference.
 *
 * Compiling is what takes the doubles time. So the default run has one class of each kernel, at
 * many sizes, and the full run has the other classes too. */
#include <string.h>

#include "devices/cuda/routes/route.h"
#include "tests/cuda/fused_case.h"
#include "tests/cuda/rig.h"
#include "tests/doubles/use.h"
#include "tests/support/check.h"

static rig r;

static int open_gpu(void **state) {
    rig_open_doubles(&r, "13");
    return 0;
}

static int close_gpu(void **state) {
    bool warned = strstr(r.log, "warning") != NULL;
    rig_close(&r);
    return warned;
}

/* The same bytes must come out wherever the operands lie. */
static void expect(kernel_case *c) {
    case_result aligned = check_case(r.gpu, c);
    require(aligned.supported);
    assert_contains(aligned.kernel, "NVRTC");
    c->is_aligned = false;
    require(rn_fingerprint_equal(aligned.output, check_case(r.gpu, c).output));
    case_release(c);
}

static void maps_of_any_view_match(void **state) {
    for (uint64_t seed = 1; seed <= (full_run() ? 12U : 1U); seed++) {
        kernel_case c;
        case_random(&c, RN_MAP, 1000 + seed, 600);
        c.is_aligned = true;
        require(check_case(r.gpu, &c).supported);
        case_release(&c);
    }
}

/* ---- Along an axis ---- */

static void check_axis(rn_family family, rn_dtype dtype, rn_axis_desc axis) {
    kernel_case c;
    int64_t columns = axis.inner == 1 ? axis.length : axis.inner;
    case_axis(&c, family, dtype, axis);
    bool keeps_columns = axis.inner > 1 || family == RN_SCAN || family == RN_NORMALIZE;
    case_fuse_after(&c, family == RN_NORMALIZE ? RN_EW_MAX : RN_EW_SUB,
                    keeps_columns ? columns : 1);
    case_fuse_before(&c, RN_EW_ADD, c.operands[0].count, true);
    expect(&c);
}

/* Outer, length and inner, in vectors: teams of each size, idle threads, and rows cut into slices.
 */
static const int64_t along[][3] = {{3, 1, 1},  {37, 3, 1},  {5, 31, 1},  {2, 33, 1},
                                   {9, 70, 1}, {2, 257, 1}, {2, 9001, 1}};
static const int64_t across[][3] = {{3, 2, 2}, {2, 37, 3}, {1, 5, 70}, {1, 2501, 3}};

static void check_sizes(rn_family family, rn_dtype dtype, rn_axis_desc axis, int64_t width,
                        bool is_along) {
    for (size_t i = 0; i < (is_along ? RN_COUNT(along) : RN_COUNT(across)); i++) {
        const int64_t *sizes = is_along ? along[i] : across[i];
        axis.outer = sizes[0];
        axis.length = sizes[1] * (is_along ? width : 1);
        axis.inner = sizes[2] * (is_along ? 1 : width);
        check_axis(family, dtype, axis);
    }
}

static void reductions_match(void **state) {
    check_sizes(RN_REDUCE, RN_F32, (rn_axis_desc){.combine = RN_EW_ADD}, 4, true);
    check_sizes(RN_ARG_REDUCE, RN_F16, (rn_axis_desc){.combine = RN_EW_MIN}, 8, false);
    if (!full_run())
        return;
    check_sizes(RN_REDUCE, RN_BF16, (rn_axis_desc){.combine = RN_EW_ADD}, 8, false);
    check_sizes(RN_REDUCE, RN_I8, (rn_axis_desc){.combine = RN_EW_MAX}, 1, true);
    check_sizes(RN_ARG_REDUCE, RN_F64, (rn_axis_desc){.combine = RN_EW_MAX}, 2, true);
}

static void scans_match(void **state) {
    rn_axis_desc backwards = {.combine = RN_EW_ADD, .exclusive = true, .reverse = true};
    check_sizes(RN_SCAN, RN_F32, backwards, 4, true);
    if (!full_run())
        return;
    check_sizes(RN_SCAN, RN_I16, (rn_axis_desc){.combine = RN_EW_ADD}, 8, true);
    check_sizes(RN_SCAN, RN_F64, backwards, 1, false);
}

static void normalisations_match(void **state) {
    rn_axis_desc standardize = {.normalization = RN_STANDARDIZE, .epsilon = 1e-5};
    check_sizes(RN_NORMALIZE, RN_F32, (rn_axis_desc){.normalization = RN_SOFTMAX}, 4, true);
    if (!full_run())
        return;
    check_sizes(RN_NORMALIZE, RN_F16, standardize, 8, true);
    check_sizes(RN_NORMALIZE, RN_F32, standardize, 4, false);
    check_sizes(RN_NORMALIZE, RN_F64, (rn_axis_desc){.normalization = RN_LOG_SOFTMAX}, 1, true);
}

/* Row i is offsets[i] + scales[i] * x. No f32 could hold their squares, or the last one's sum. */
static void norms_need_no_f64(void **state) {
    static const float offsets[] = {1e5F, 0, 0, 0, 2e38F};
    static const float scales[] = {0.37F, 1e25F, 1e-25F, 7e37F, 1e37F};
    static const int64_t lengths[] = {768, 8200};
    for (int i = 0; i < (full_run() ? 8 : 2); i++) {
        kernel_case c;
        int64_t length = lengths[i / 2 % 2];
        case_axis(&c, RN_NORMALIZE, RN_F32,
                  (rn_axis_desc){.outer = RN_COUNT(scales),
                                 .length = length,
                                 .inner = 1,
                                 .epsilon = i % 2 ? 1e-5 : 0,
                                 .normalization = i / 4 ? RN_ROOT_MEAN_SQUARE : RN_STANDARDIZE});
        float *x = c.inputs[0];
        for (int64_t at = 0; at < c.operands[0].count; at++)
            x[at] = offsets[at / length] + scales[at / length] * x[at];
        expect(&c);
    }
}

static void sums_and_products_need_no_f64(void **state) {
    enum { LENGTH = 40000 };
    kernel_case c;
    rn_axis_desc axis = {.outer = 1, .length = LENGTH, .inner = 1, .combine = RN_EW_ADD};
    case_axis(&c, RN_REDUCE, RN_F32, axis);
    float *x = c.inputs[0];
    for (int i = 0; i < LENGTH; i++)
        x[i] = i < LENGTH / 8 ? 0x1p24F : i < LENGTH - LENGTH / 8 ? 1 : -0x1p24F;
    expect(&c);

    axis.combine = RN_EW_MUL;
    case_axis(&c, RN_REDUCE, RN_F32, axis);
    x = c.inputs[0];
    for (int i = 0; i < LENGTH; i++)
        x[i] = i % 2 ? 1e30F : 1e-30F;
    c.ulps = 1;
    expect(&c);
}

/* All pairs of 2^16 points are summed, though no operand is large. It is too much to run here. */
static void a_prologue_that_broadcasts_gets_wide_indices(void **state) {
    enum { POINTS = 1 << 16 };
    kernel_case c;
    case_axis(&c, RN_REDUCE, RN_F32,
              (rn_axis_desc){.outer = POINTS, .length = 1, .inner = 1, .combine = RN_EW_ADD});
    case_fuse_before(&c, RN_EW_SUB, POINTS, false);
    c.desc.axis.length = POINTS;
    c.desc.prologue.shape = (rn_shape){2, {POINTS, POINTS}};
    c.views[0] = (rn_view){.strides = {1, 0}};
    c.views[1] = (rn_view){.strides = {0, 1}};
    rn_cuda_jit jit = {0};
    assert_ok(rn_cuda_generate(&jit, rn_cuda_reduce_routes[0], &(rn_cuda_card){.capability = 90},
                               &c.desc));
    assert_contains(rn_text_chars(&jit.source), "typedef i64 Index;");
    rn_cuda_jit_release(&jit);
    case_release(&c);
}

/* ---- Windows ---- */

static void check_windows(rn_family family, rn_dtype dtype, rn_image_desc image) {
    kernel_case c;
    case_windows(&c, family, dtype, image);
    case_fuse_after(&c, RN_EW_MIN, image.out_channels);
    if (family != RN_POOL_GRAD)
        case_fuse_before(&c, RN_EW_ADD, image.channels, false);
    expect(&c);
}

static void windows_match(void **state) {
    for (int64_t stride = 1; stride <= 3; stride++) {
        rn_image_desc image = square_windows(2, 4 + stride, 4 * stride, 3, stride);
        check_windows(RN_CONV, RN_F32, image);
        check_windows(RN_POOL_GRAD, RN_F32, image);
        if (!full_run())
            continue;
        check_windows(RN_POOL, RN_I16, image);
        image.average = true;
        check_windows(RN_POOL, RN_F32, image);
        check_windows(RN_POOL_GRAD, RN_F32, image);
        image.average = false;
        image.columns.dilation = image.rows.dilation = 2;
        check_windows(RN_CONV, RN_F32, image);
        image.out_channels *= 3;
        check_windows(RN_CONV, RN_F32, image);
        check_windows(RN_POOL, RN_F32, square_windows(1, 11, 3, 9, stride));
    }
}

/* With enough outputs to fill the GPU, a thread makes several. The last of a line has fewer. */
static void wide_windows_match(void **state) {
    for (int64_t stride = 1; stride <= (full_run() ? 2 : 1); stride++)
        check_windows(RN_CONV, RN_F16, square_windows(1, 23 * stride, 32, 3, stride));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_of_any_view_match),
        cmocka_unit_test(reductions_match),
        cmocka_unit_test(scans_match),
        cmocka_unit_test(normalisations_match),
        cmocka_unit_test(norms_need_no_f64),
        cmocka_unit_test(sums_and_products_need_no_f64),
        cmocka_unit_test(a_prologue_that_broadcasts_gets_wide_indices),
        cmocka_unit_test(windows_match),
        cmocka_unit_test(wide_windows_match),
    };
    return cmocka_run_group_tests(tests, open_gpu, close_gpu);
}
