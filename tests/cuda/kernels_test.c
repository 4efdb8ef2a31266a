/* Every kernel family on the doubles, against the reference kernels. */
#include <math.h>
#include <string.h>

#include "devices/cuda/loader/install.h"
#include "ops/philox.h"
#include "tests/cuda/fused_case.h"
#include "tests/cuda/rig.h"
#include "tests/doubles/use.h"
#include "tests/support/check.h"

static rig r;

static void expect(kernel_case *c, const char *kernel) {
    case_result result = check_case(r.gpu, c);
    if (!result.supported)
        fail_test("refused, and the log says: %s", r.log);
    assert_string_equal(result.kernel, kernel);
    case_release(c);
}

/* The gradient of case_image's convolution, or of its pool. */
static void case_image_grad(kernel_case *c, rn_family family, rn_dtype dtype, bool average) {
    case_image(c, RN_POOL, dtype);
    rn_image_desc image = c->desc.image;
    case_release(c);
    case_begin(c, family, 1);
    c->desc.image = image;
    c->desc.image.average = average && family == RN_POOL_GRAD;
    if (family == RN_POOL_GRAD)
        case_add_pool_grad(c, dtype, VALUES_GAPPED);
    else
        case_add_conv_grad(c, dtype, VALUES_COARSE);
}

/* The doubles take a moment to compile each source, which is what limits the sample. */
static void seeded_cases_match_the_reference(void **state) {
    rig_open_doubles(&r, "13");
    for (rn_family family = 0; family < CASE_FAMILY_COUNT; family++) {
        bool on_library = family == RN_MATMUL || family == RN_CONV || family == RN_RANDOM;
        int count = full_run() ? 120 : on_library ? 12 : 1;
        assert_true(check_random_cases(r.gpu, family, count, 600) >=
                    (on_library ? count / 4 : count));
        if (full_run())
            assert_true(check_random_cases(r.gpu, family, 12, 40000) > 0);
    }
    rig_close(&r);
}

static void older_releases_match_the_reference(void **state) {
    static const char *const releases[] = {"11.2", "12"};
    for (size_t i = 0; i < RN_COUNT(releases); i++) {
        rig_open_doubles(&r, releases[i]);
        for (rn_family family = RN_MATMUL; family <= RN_RANDOM; family++)
            assert_true(check_random_cases(r.gpu, family, family == RN_POOL ? 1 : 12, 600) > 0);
        for (rn_family family = RN_CONV_INPUT_GRAD; family < RN_POOL_GRAD; family++) {
            kernel_case c;
            case_image_grad(&c, family, RN_F32, true);
            assert_contains(check_case(r.gpu, &c).kernel,
                            family == RN_CONV_FILTER_GRAD ? "cuBLASLt" : "cuDNN");
            case_release(&c);
        }
        rig_close(&r);
    }
}

static void without_nvrtc_cudnn_takes_only_averages(void **state) {
    static const char *const releases[] = {"11.2", "12", "13"};
    for (size_t i = 0; i < 2 * RN_COUNT(releases); i++) {
        kernel_case c;
        bool average = i % 2;
        rig_init(&r, use_doubles(releases[i / 2]));
        r.config.disabled = RN_LIBRARY_NVRTC;
        rig_open(&r);
        case_image_grad(&c, RN_POOL_GRAD, RN_F32, average);
        assert_string_equal(check_case(r.gpu, &c).kernel, average ? "cuDNN pooling gradient" : "");
        rn_image_desc image = c.desc.image;
        case_release(&c);
        case_windows(&c, RN_POOL, RN_F32, image);
        assert_string_equal(check_case(r.gpu, &c).kernel, average ? "cuDNN pooling" : "");
        case_release(&c);
        rig_close(&r);
    }
}

/* ---- Shapes that take another path ---- */

static void few_long_rows_are_cut_into_slices(void **state) {
    static const struct {
        rn_family family;
        rn_opcode combine;
        int launches;
        const char *kernel;
    } rows[] = {{RN_REDUCE, RN_EW_ADD, 2, "NVRTC reduce"},
                {RN_ARG_REDUCE, RN_EW_MAX, 2, "NVRTC arg-reduce"},
                {RN_SCAN, RN_EW_ADD, 2, "NVRTC scan"},
                {RN_NORMALIZE, RN_EW_ADD, 3, "NVRTC normalize"}};
    rig_open_doubles(&r, "13");
    r.backend->library(r.backend, RN_NVRTC);
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        for (int64_t inner = 1; inner <= 3; inner += 2) {
            kernel_case c;
            case_axis(&c, rows[i].family, RN_F32,
                      (rn_axis_desc){.outer = 1,
                                     .length = 25001 / inner,
                                     .inner = inner,
                                     .combine = rows[i].combine,
                                     .exclusive = inner > 1,
                                     .reverse = inner > 1});
            c.ulps = rows[i].family == RN_NORMALIZE ? 8 : 0;
            check_case(r.gpu, &c); /* the first also runs the route's check */
            doubles_reset_counts();
            expect(&c, rows[i].kernel);
            assert_int_equal(doubles_count().launches, 2 * rows[i].launches); /* it is run twice */
        }
    }
    rig_close(&r);
}

static void long_rows_are_sorted_by_merging(void **state) {
    static const rn_top_k_desc rows[] = {
        {2, 1300, 1300}, {1, 2100, 129}, {3, 513, 200}, {70, 10, 3}, {5, 1, 1}};
    rig_open_doubles(&r, "13");
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        kernel_case c;
        case_begin(&c, RN_TOP_K, i);
        c.desc.top_k = rows[i];
        case_add_input(&c, RN_F32, rows[i].rows * rows[i].length, VALUES_GAPPED);
        case_add_output(&c, RN_F32, rows[i].rows * rows[i].k);
        case_add_output(&c, RN_I32, rows[i].rows * rows[i].k);
        expect(&c, "NVRTC top-k");
    }
    rig_close(&r);
}

static void case_move(kernel_case *c, rn_shape shape, rn_view view, int64_t count) {
    case_begin(c, RN_MAP, 1);
    c->desc.map = shape;
    c->views[case_add_input(c, RN_U32, count, VALUES_ANY)] = view;
    case_add_instr(c, (rn_instr){RN_EW_LOAD, RN_U32});
    case_add_instr(c, (rn_instr){RN_EW_STORE, RN_U32});
    case_add_output(c, RN_U32, rn_shape_count(&shape));
}

static void moves_are_tiled_or_copied(void **state) {
    kernel_case c;
    rig_open_doubles(&r, "13");
    case_move(&c, (rn_shape){3, {2, 45, 70}}, (rn_view){0, {45 * 70, 1, 45}}, 2 * 45 * 70);
    expect(&c, "NVRTC copy");
    case_move(&c, (rn_shape){3, {33, 2, 13}}, (rn_view){12 * 66, {1, 33, -66}}, 33 * 2 * 13);
    expect(&c, "NVRTC copy");
    case_move(&c, (rn_shape){2, {3, 5}}, (rn_view){4, {5, 1}}, 20);
    expect(&c, "CUDA copy");
    rig_close(&r);
}

static void a_fill_has_no_inputs(void **state) {
    kernel_case c;
    rig_open_doubles(&r, "13");
    case_begin(&c, RN_MAP, 1);
    c.desc.map = (rn_shape){2, {3, 700}};
    case_add_instr(&c, (rn_instr){.opcode = RN_EW_CONST, .dtype = RN_F16, .constant.f = 0.1});
    case_add_instr(&c, (rn_instr){RN_EW_STORE, RN_F16});
    case_add_output(&c, RN_F16, 3 * 700);
    expect(&c, "NVRTC elementwise");
    rig_close(&r);
}

/* Only the size that the descriptor states is large, so that it runs here. */
static void wide_indices_give_the_same(void **state) {
    kernel_case c;
    rn_kernel *kernel;
    rn_stream *stream;
    const rn_kernel *culprit;
    void *memory;
    uint32_t cells[12] = {0, 1, 2, 3, 4, 5};
    rig_open_doubles(&r, "13");
    const rn_device_vtable *v = r.gpu->vtable;
    case_move(&c, (rn_shape){2, {3, 2}}, (rn_view){0, {1, 3}}, 6);
    c.operands[0].count = INT64_C(1) << 33;
    assert_ok(v->prepare(r.gpu, &c.desc, (rn_constant *[]){NULL}, &kernel));
    assert_ok(v->stream_create(r.gpu, &stream));
    assert_ok(rn_device_alloc(r.gpu, sizeof cells, &memory));
    assert_ok(v->upload(stream, memory, cells, sizeof cells));
    assert_ok(kernel->launch(kernel, stream, (void *[]){memory, (uint32_t *)memory + 6}, NULL));
    assert_ok(v->download(stream, cells, memory, sizeof cells));
    assert_ok(v->wait(stream, &culprit));
    assert_memory_equal(cells + 6, ((uint32_t[]){0, 3, 1, 4, 2, 5}), 6 * sizeof *cells);
    rn_device_free(r.gpu, memory, sizeof cells);
    v->stream_destroy(stream);
    kernel->destroy(kernel);
    case_release(&c);
    rig_close(&r);
}

/* ---- Which library runs what ---- */

static void libraries_run_what_they_have_kernels_for(void **state) {
    kernel_case c;
    rig_open_doubles(&r, "13");
    for (rn_dtype dtype = RN_F16; dtype <= RN_F64; dtype++) {
        case_matmul(&c, dtype, 5, 7, 3);
        expect(&c, "cuBLAS gemm");
        for (uint32_t constants = 0; constants <= 2; constants += 2) {
            case_image(&c, RN_CONV, dtype);
            c.constants = constants;
            expect(&c, "cuDNN convolution");
        }
    }
    case_matmul(&c, RN_I32, 17, 33, 20);
    expect(&c, "NVRTC matmul");
    case_image(&c, RN_POOL, RN_I8);
    expect(&c, "NVRTC pooling");
    rig_close(&r);
}

static void bf16_before_ampere_runs_on_nvrtc(void **state) {
    kernel_case c;
    rig_init(&r, use_doubles("13"));
    doubles_set("CAPABILITY", "75");
    rig_open(&r);
    case_matmul(&c, RN_BF16, 5, 7, 3);
    expect(&c, "NVRTC matmul");
    case_image(&c, RN_CONV, RN_BF16);
    expect(&c, "NVRTC convolution");
    assert_true(check_random_cases(r.gpu, RN_CONV, full_run() ? 400 : 40, 600) > 0);
    rig_close(&r);
}

/* Any shape in one dtype, which costs a single compilation. Returns how many ran on `kernel`. */
static int check_shapes(rn_family family, rn_dtype dtype, const char *kernel) {
    int matches = 0;
    for (uint64_t seed = 1; seed <= (full_run() ? 600 : 60); seed++) {
        kernel_case c;
        case_random(&c, family, seed, 400);
        if (c.operands[0].dtype == dtype)
            matches += strcmp(check_case(r.gpu, &c).kernel, kernel) == 0;
        case_release(&c);
    }
    return matches;
}

static void gradients_of_any_shape_match_the_reference(void **state) {
    rig_open_doubles(&r, "13");
    require(check_shapes(RN_CONV_INPUT_GRAD, RN_F32, "cuDNN convolution input gradient") > 20);
    require(check_shapes(RN_CONV_FILTER_GRAD, RN_F32, "cuDNN convolution filter gradient") > 8);
    require(check_shapes(RN_CONV_FILTER_GRAD, RN_F32,
                         "cuBLASLt convolution filter gradient by patches") > 8);
    require(check_shapes(RN_CONV_INPUT_GRAD, RN_F64, "NVRTC convolution input gradient") > 2);
    require(check_shapes(RN_CONV_FILTER_GRAD, RN_F64, "NVRTC convolution filter gradient") > 2);
    require(check_shapes(RN_POOL_GRAD, RN_F32, "NVRTC pooling gradient") > 8);
    rig_close(&r);
}

static void rows_that_share_a_matrix_are_one_product(void **state) {
    kernel_case c;
    rig_open_doubles(&r, "13");
    r.backend->library(r.backend, RN_CUBLAS);
    case_matmul(&c, RN_F32, 2 * 3 * 4, 5, 6);
    c.desc.matmul.m = 4;
    c.desc.matmul.batch = (rn_shape){2, {2, 3}};
    c.desc.matmul.a.batches = (rn_view){0, {3 * 4 * 6, 4 * 6}};
    doubles_reset_counts();
    expect(&c, "cuBLAS gemm");
    assert_int_equal(doubles_count().library_work, 2); /* it is run twice */
    rig_close(&r);
}

/* ---- Numeric edges ---- */

static void a_maximum_pool_keeps_infinity_and_nan(void **state) {
    kernel_case c;
    rig_open_doubles(&r, "13");
    case_image(&c, RN_POOL, RN_F32);
    float *cells = c.inputs[0];
    for (int64_t i = 0; i < c.operands[0].count / 2; i++)
        cells[i] = -INFINITY;
    cells[c.operands[0].count - 1] = NAN;
    expect(&c, "NVRTC pooling");
    rig_close(&r);
}

static void the_first_of_equal_maxima_takes_the_gradient(void **state) {
    static const float fills[] = {1, -INFINITY, NAN};
    rig_open_doubles(&r, "13");
    for (size_t i = 0; i < RN_COUNT(fills); i++) {
        kernel_case c;
        case_image_grad(&c, RN_POOL_GRAD, RN_F32, false);
        for (int input = 1; input <= 2; input++)
            for (int64_t at = 0; at < c.operands[input].count; at++)
                ((float *)c.inputs[input])[at] = fills[i];
        expect(&c, "NVRTC pooling gradient");
    }
    rig_close(&r);
}

/* Sums of such numbers have other bits in any other order. */
static void a_scatter_adds_in_the_order_of_its_updates(void **state) {
    enum { UPDATES = 250, ROWS = 11, WIDTH = 5 };
    kernel_case c;
    rig_open_doubles(&r, "13");
    case_begin(&c, RN_SCATTER, 1);
    c.desc.gather = (rn_gather_desc){.batch = 1,
                                     .outer = 2,
                                     .count = UPDATES,
                                     .inner = WIDTH,
                                     .lengths = {ROWS},
                                     .depth = 1,
                                     .combine = RN_EW_ADD};
    case_add_input(&c, RN_F32, 2 * UPDATES * WIDTH, VALUES_UNIT);
    case_add_input(&c, RN_I32, UPDATES, VALUES_COARSE);
    int32_t *rows = c.inputs[1];
    for (int i = 0; i < UPDATES; i++)
        rows[i] = (int32_t)case_between(&c, 1, ROWS - 1);
    case_add_output(&c, RN_F32, 2 * ROWS * WIDTH);
    expect(&c, "NVRTC scatter");
    rig_close(&r);
}

static void a_uniform_one_becomes_zero(void **state) {
    enum { SEED = 7 };
    const uint64_t position = 1249888;
    uint32_t words[4];
    rn_philox_block(SEED, position / 4, words);
    require(words[position % 4] >= 0xffffff80U); /* which cuRAND rounds to 1 */
    kernel_case c;
    rig_open_doubles(&r, "13");
    case_draw(&c, RN_RANDOM_UNIFORM, 5);
    memcpy(c.inputs[0], (uint64_t[]){SEED, position - 2}, 2 * sizeof(uint64_t));
    expect(&c, "cuRAND Philox");
    rig_close(&r);
}

/* check_case launches twice, first on cuRAND and then on our kernel, and requires the same bytes.
 */
static void our_philox_is_curands_at_any_offset_and_count(void **state) {
    static const uint64_t offsets[] = {
        0, 1, 2, 3, 4, 262142, 262144, (UINT64_C(1) << 52) + 6, UINT64_MAX - 5};
    static const int64_t counts[] = {1, 2, 3, 4, 5, 1027, 20001};
    rig_open_doubles(&r, "13");
    for (rn_distribution kind = RN_RANDOM_BITS; kind <= RN_RANDOM_NORMAL; kind++) {
        for (size_t i = 0; i < RN_COUNT(offsets) * RN_COUNT(counts); i++) {
            uint64_t offset = offsets[i / RN_COUNT(counts)];
            if (kind == RN_RANDOM_NORMAL && offset % 2)
                continue;
            kernel_case c;
            case_draw(&c, kind, counts[i % RN_COUNT(counts)]);
            memcpy(c.inputs[0], (uint64_t[]){UINT64_MAX - i, offset}, 2 * sizeof(uint64_t));
            doubles_reset_counts();
            expect(&c, "cuRAND Philox");
            if (i > 0) /* the first case also runs the known-answer checks */
                assert_int_equal(doubles_count().library_work, 1);
        }
    }
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(seeded_cases_match_the_reference),
        cmocka_unit_test(older_releases_match_the_reference),
        cmocka_unit_test(without_nvrtc_cudnn_takes_only_averages),
        cmocka_unit_test(few_long_rows_are_cut_into_slices),
        cmocka_unit_test(long_rows_are_sorted_by_merging),
        cmocka_unit_test(moves_are_tiled_or_copied),
        cmocka_unit_test(a_fill_has_no_inputs),
        cmocka_unit_test(wide_indices_give_the_same),
        cmocka_unit_test(libraries_run_what_they_have_kernels_for),
        cmocka_unit_test(bf16_before_ampere_runs_on_nvrtc),
        cmocka_unit_test(gradients_of_any_shape_match_the_reference),
        cmocka_unit_test(rows_that_share_a_matrix_are_one_product),
        cmocka_unit_test(a_maximum_pool_keeps_infinity_and_nan),
        cmocka_unit_test(the_first_of_equal_maxima_takes_the_gradient),
        cmocka_unit_test(a_scatter_adds_in_the_order_of_its_updates),
        cmocka_unit_test(a_uniform_one_becomes_zero),
        cmocka_unit_test(our_philox_is_curands_at_any_offset_and_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
