/* The routes of products and convolutions on the doubles, against the reference kernels. Every case
 * is run with its operands at odd addresses, and its sums are exact. */
#include <math.h>
#include <string.h>

#include "tests/cuda/rig.h"
#include "tests/doubles/use.h"
#include "tests/support/check.h"
#include "tests/support/narrow_case.h"

static rig r;

enum { BIAS = 1, RESIDUAL = 2, RELU = 4, RESIDUAL_FIRST = 8, SQUARE = 16 };
enum { LAYER = BIAS | RESIDUAL | RELU };

static void expect(kernel_case *c, const char *kernel) {
    case_result result = check_case(r.gpu, c);
    if (!result.supported)
        fail_test("case %d is refused, and the log says: %s", (int)c->seed, r.log);
    assert_string_equal(result.kernel, kernel);
    case_release(c);
}

static void expect_refusal(kernel_case *c) {
    require(!check_case(r.gpu, c).supported);
    case_release(c);
}

static int add_addend(kernel_case *c, int sum, int64_t count, rn_view view) {
    uint8_t dtype = (uint8_t)c->operands[0].dtype;
    int input = case_add_input(c, (rn_dtype)dtype, view.offset + count, VALUES_COARSE);
    c->views[input] = view;
    int loaded =
        case_add_instr(c, (rn_instr){.opcode = RN_EW_LOAD, .dtype = dtype, .slot = (uint8_t)input});
    return case_add_instr(c, (rn_instr){RN_EW_ADD, dtype, {(uint8_t)loaded, (uint8_t)sum}});
}

/* Adds those parts of an epilogue, whose inputs start at `offset`, and then the output. */
static void finish(kernel_case *c, unsigned parts, int64_t rows, int64_t columns, int64_t offset) {
    uint8_t dtype = (uint8_t)c->operands[0].dtype;
    int sum = parts ? case_add_instr(c, (rn_instr){RN_EW_LOAD, dtype}) : 0;
    if (parts & RESIDUAL_FIRST)
        sum = add_addend(c, sum, rows * columns, (rn_view){offset, {columns, 1}});
    if (parts & BIAS)
        sum = add_addend(c, sum, columns, (rn_view){offset, {0, 1}});
    if (parts & RESIDUAL)
        sum = add_addend(c, sum, rows * columns, (rn_view){offset, {columns, 1}});
    if (parts & RELU) {
        int zero = case_add_instr(c, (rn_instr){RN_EW_CONST, dtype});
        sum = case_add_instr(c, (rn_instr){RN_EW_MAX, dtype, {(uint8_t)sum, (uint8_t)zero}});
    }
    if (parts & SQUARE)
        sum = case_add_instr(c, (rn_instr){RN_EW_MUL, dtype, {(uint8_t)sum, (uint8_t)sum}});
    if (parts)
        case_add_instr(c, (rn_instr){RN_EW_STORE, dtype, {(uint8_t)sum}});
    case_add_output(c, (rn_dtype)dtype, rows * columns);
}

static void make_weights_constant(kernel_case *c) {
    c->constants = c->desc.constant_inputs = 1U << 1;
}

/* Returns how many elements the matrix spans. */
static int64_t lay_out(rn_matrix *matrix, int64_t rows, int64_t columns, int64_t gap) {
    matrix->leading = (matrix->transposed ? rows : columns) + gap;
    return matrix->batches.offset + matrix->leading * (matrix->transposed ? columns : rows);
}

/* `p` has its sizes, offsets and transposes. */
static void product_case(kernel_case *c, uint64_t seed, rn_dtype dtype, rn_matmul_desc p,
                         int64_t gap) {
    case_begin(c, RN_MATMUL, seed);
    case_add_input(c, dtype, lay_out(&p.a, p.m, p.k, gap), VALUES_COARSE);
    case_add_input(c, dtype, lay_out(&p.b, p.k, p.n, gap), VALUES_COARSE);
    c->desc.matmul = p;
}

static rn_window window_of(int64_t input, int64_t size, int64_t stride, int64_t dilation,
                           int64_t pad) {
    int64_t span = (size - 1) * dilation + 1;
    return (rn_window){input, (input + 2 * pad - span) / stride + 1, size, stride, dilation, pad};
}

static void conv_case(kernel_case *c, uint64_t seed, rn_dtype dtype, rn_image_desc image,
                      unsigned parts) {
    case_begin(c, RN_CONV, seed);
    c->desc.image = image;
    case_add_input(c, dtype, image.batch * image.rows.input * image.columns.input * image.channels,
                   VALUES_COARSE);
    case_add_input(c, dtype,
                   image.rows.size * image.columns.size * image.channels * image.out_channels,
                   VALUES_COARSE);
    finish(c, parts, image.batch * image.rows.output * image.columns.output, image.out_channels, 0);
    if (seed % 2)
        make_weights_constant(c);
}

static void gradient_case(kernel_case *c, uint64_t seed, rn_family family, rn_dtype dtype,
                          rn_image_desc image) {
    case_begin(c, family, seed);
    c->desc.image = image;
    case_add_conv_grad(c, dtype, VALUES_COARSE);
}

static rn_image_desc images_of(int64_t channels, int64_t outputs, int64_t size, int64_t stride) {
    return (rn_image_desc){2,
                           channels,
                           outputs,
                           1,
                           window_of(7, size, stride, 1, size / 2),
                           window_of(6, size, stride, 1, size / 2),
                           false};
}

/* ---- Products ---- */

static void cublas_lt_applies_bias_residual_and_relu(void **state) {
    static const unsigned forms[] = {BIAS,
                                     RESIDUAL,
                                     RELU,
                                     BIAS | RELU,
                                     BIAS | RESIDUAL,
                                     RESIDUAL | RELU,
                                     LAYER,
                                     RESIDUAL_FIRST | BIAS | RELU};
    static const char *const releases[] = {"13", "11.2"};
    uint64_t random = 1;
    for (size_t release = 0; release < RN_COUNT(releases); release++) {
        rig_open_doubles(&r, releases[release]);
        for (uint64_t seed = 0; seed < 96; seed++) {
            rn_matmul_desc p = {.m = random_between(&random, 1, 9),
                                .n = random_between(&random, 2, 19)};
            p.k = random_between(&random, 2, 7);
            p.a = (rn_matrix){{random_between(&random, 0, 8)}, 0, random_bits(&random) & 1};
            p.b = (rn_matrix){{random_between(&random, 0, 8)}, 0, random_bits(&random) & 1};
            kernel_case c;
            product_case(&c, seed, (rn_dtype)(RN_F16 + seed / 8 % 4), p,
                         release ? 0 : (int64_t)seed % 3);
            finish(&c, forms[seed % 8], p.m, p.n, random_between(&random, 0, 8));
            expect(&c, "cuBLASLt gemm");
        }
        rig_close(&r);
    }
}

/* The double splits so deep a product, and keeps its partial sums in f16 unless it is told not to.
 */
static void split_sums_of_halves_stay_in_f32(void **state) {
    enum { DEPTH = 4096 };
    kernel_case c;
    rig_open_doubles(&r, "13");
    product_case(&c, 1, RN_F16, (rn_matmul_desc){.m = 5, .n = 2, .k = DEPTH}, 0);
    for (int input = 0; input < 2; input++)
        for (int64_t i = 0; i < c.operands[input].count; i++)
            rn_scalar_store(RN_F16, c.inputs[input], i, (rn_scalar){.f = 1});
    finish(&c, RELU, 5, 2, 0);
    expect(&c, "cuBLASLt gemm");
    rig_close(&r);
}

static void what_a_library_cannot_apply_is_refused(void **state) {
    kernel_case c;
    rig_open_doubles(&r, "13");
    product_case(&c, 1, RN_F32, (rn_matmul_desc){.m = 5, .n = 4, .k = 3}, 0);
    finish(&c, BIAS | SQUARE, 5, 4, 0);
    expect_refusal(&c);
    /* cuDNN's fused call would need its identity, which is wrong for -inf. */
    conv_case(&c, 1, RN_F16, images_of(8, 8, 3, 1), BIAS);
    expect_refusal(&c);
    /* It also reads its bias as vectors. */
    conv_case(&c, 1, RN_F16, images_of(8, 8, 3, 1), BIAS | RELU);
    c.views[2].offset = 1;
    expect_refusal(&c);
    rig_close(&r);
}

static void an_old_cublas_lt_gets_no_halves_with_gaps(void **state) {
    kernel_case c;
    rig_open_doubles(&r, "11.2");
    product_case(&c, 1, RN_F16, (rn_matmul_desc){.m = 5, .n = 4, .k = 3}, 40);
    finish(&c, BIAS, 5, 4, 0);
    expect_refusal(&c);
    rig_close(&r);
}

static void a_few_rows_take_any_epilogue(void **state) {
    static const struct {
        rn_dtype dtype;
        int64_t k, offset;
    } kinds[] = {{RN_F32, 100, 8}, {RN_F16, 24, 0},   {RN_F32, 803, 3},
                 {RN_BF16, 12, 4}, {RN_F32, 3080, 0}, {RN_F64, 70, 2}};
    rig_open_doubles(&r, "13");
    for (size_t i = 0; i < (full_run() ? RN_COUNT(kinds) : 3); i++) {
        for (int64_t m = 1; m <= 4; m++) {
            rn_matmul_desc p = {.m = m, .n = 3 * m + 2, .k = kinds[i].k, .b.transposed = true};
            p.a.batches.offset = p.b.batches.offset = kinds[i].offset;
            kernel_case c;
            product_case(&c, (uint64_t)m, kinds[i].dtype, p, 8 * (m % 2));
            make_weights_constant(&c);
            finish(&c, LAYER | SQUARE, p.m, p.n, m);
            expect(&c, "NVRTC gemv");
        }
    }
    rig_close(&r);
}

static void integers_wrap_in_large_tiles(void **state) {
    static const rn_dtype dtypes[] = {RN_I8, RN_I64, RN_U16, RN_I32, RN_U32};
    rig_open_doubles(&r, "13");
    for (size_t i = 0; i < (full_run() ? RN_COUNT(dtypes) : 1); i++) {
        for (int turn = 0; turn < 4; turn++) {
            rn_matmul_desc p = {.m = 33 + 20 * turn, .n = 70 - 11 * turn, .k = 1 + 11 * turn};
            p.a.transposed = turn & 1;
            p.b.transposed = turn & 2;
            p.batch = (rn_shape){1, {2}};
            p.b.batches.strides[0] = lay_out(&p.b, p.k, p.n, 1);
            kernel_case c;
            case_begin(&c, RN_MATMUL, (uint64_t)turn);
            case_add_input(&c, dtypes[i], lay_out(&p.a, p.m, p.k, 3), VALUES_ANY);
            case_add_input(&c, dtypes[i], 2 * p.b.batches.strides[0], VALUES_ANY);
            c.desc.matmul = p;
            finish(&c, 0, 2 * p.m, p.n, 0);
            expect(&c, "NVRTC tiled matmul");
        }
    }
    rig_close(&r);
}

/* ---- Narrow weights ---- */

static void narrow_weights_are_read_directly_or_widened(void **state) {
    static const struct {
        int64_t k;
        rn_narrow_desc format;
    } kinds[] = {{96, {4, 32, true, true}},   {1100, {8, 16, false, false}},
                 {40, {16, 0, false, false}}, {38, {4, 16, false, false}},
                 {128, {2, 64, true, false}}, {6400, {4, 128, false, false}},
                 {33, {16, 0, false, false}}, {35, {8, 64, true, false}}};
    rig_open_doubles(&r, "13");
    for (size_t i = 0; i < (full_run() ? RN_COUNT(kinds) : 3); i++) {
        for (int64_t m = 1; m <= 5; m += 2) {
            kernel_case c;
            int64_t k = kinds[i].k;
            rn_kernel_desc desc = rn_narrow_product(m, k / 16 + m, k, kinds[i].format);
            case_narrow(&c, &desc, RN_F32, i);
            expect(&c, m < 5 ? "NVRTC narrow gemv" : "cuBLASLt gemm by widened weights");
        }
    }
    rig_close(&r);
}

static void half_a_byte_of_codes_is_widened(void **state) {
    kernel_case c;
    rig_open_doubles(&r, "13");
    rn_kernel_desc desc = rn_narrow_product(1, 7, 37, (rn_narrow_desc){4, 16, true, false});
    case_narrow(&c, &desc, RN_F32, 1);
    expect(&c, "cuBLASLt gemm by widened weights");
    rig_close(&r);
}

static void a_few_rows_by_narrow_weights_take_any_dtype_and_epilogue(void **state) {
    int count = full_run() ? 24 : 2, supported = 0;
    rig_open_doubles(&r, "13");
    for (uint64_t seed = 1; supported < count; seed++) {
        kernel_case c;
        case_random_narrow(&c, seed, 4);
        if (c.operands[RN_NARROW_WEIGHTS].dtype == RN_U8 && c.desc.matmul.k % 4 == 0) {
            expect(&c, "NVRTC narrow gemv");
            supported++;
        } else {
            case_release(&c);
        }
    }
    rig_close(&r);
}

/* ---- Convolutions ---- */

static void convolutions_take_their_routes(void **state) {
    static const struct {
        rn_dtype dtype;
        int channels, size, stride;
        bool tf32;
        const char *kernel;
    } rows[] = {
        {RN_F32, 3, 1, 1, false, "cuBLASLt 1x1 convolution"},
        {RN_F16, 9, 1, 1, false, "cuBLASLt 1x1 convolution"},
        {RN_F64, 9, 1, 1, false, "cuBLASLt 1x1 convolution"},
        {RN_F32, 8, 1, 2, true, "cuBLASLt convolution by patches"},
        {RN_F16, 8, 1, 2, false, "cuBLASLt convolution by patches"},
        {RN_F32, 3, 3, 2, false, "NVRTC direct convolution"},
        {RN_F32, 5, 3, 1, false, "cuBLASLt convolution by patches"},
        {RN_F32, 4, 3, 1, false, "cuDNN fused convolution"},
        {RN_F32, 5, 3, 1, true, "cuDNN fused convolution"},
        {RN_F16, 5, 3, 2, false, "cuDNN fused convolution"},
        {RN_F64, 5, 3, 1, false, "cuDNN fused convolution"},
    };
    for (int tf32 = 0; tf32 < 2; tf32++) {
        rig_init(&r, use_doubles("13"));
        r.config.tf32 = tf32;
        rig_open(&r);
        for (size_t i = 0; i < 2 * RN_COUNT(rows); i++) {
            size_t row = i / 2;
            if (rows[row].tf32 != tf32)
                continue;
            kernel_case c;
            conv_case(&c, i, rows[row].dtype,
                      images_of(rows[row].channels, 8, rows[row].size, rows[row].stride), LAYER);
            expect(&c, rows[row].kernel);
        }
        rig_close(&r);
    }
}

static void the_direct_kernel_takes_any_small_window(void **state) {
    uint64_t random = 2;
    rig_open_doubles(&r, "13");
    for (uint64_t seed = 0; seed < (full_run() ? 16 : 2); seed++) {
        rn_image_desc image = {.batch = 2, .channels = random_between(&random, 1, 3), .groups = 1};
        image.out_channels = seed % 2 ? 12 : random_between(&random, 1, 16);
        rn_window *const axes[] = {&image.rows, &image.columns};
        for (int axis = 0; axis < 2; axis++) {
            int64_t size = random_between(&random, 1 + axis, 3);
            int64_t stride = random_between(&random, 1, 3);
            int64_t dilation = random_between(&random, 1, 2);
            *axes[axis] =
                window_of(7 + axis, size, stride, dilation, random_between(&random, 0, 2));
        }
        kernel_case c;
        conv_case(&c, seed, (rn_dtype)(RN_F16 + (seed + 2) % 4), image,
                  seed % 3 ? 0 : LAYER | SQUARE);
        expect(&c, "NVRTC direct convolution");
    }
    rig_close(&r);
}

/* The limit leaves 4 KiB for patches, which is room for 16 of these, and 14 of the wider ones. */
static void patches_are_cut_into_slices(void **state) {
    enum { LIMIT = 64 << 10 };
    rig_init(&r, use_doubles("13"));
    r.config.gpu_memory_limit = LIMIT;
    rig_open(&r);
    for (int64_t channels = 5; channels <= 8; channels += 3) {
        rn_image_desc image = images_of(channels, 3, 3, 1);
        image.rows = window_of(7, 3, 1, 2, 2);
        image.columns = window_of(12, 3, 2, 3, 3);
        kernel_case c;
        rn_kernel *kernel;
        conv_case(&c, 2, RN_F32, image, LAYER);
        assert_ok(case_prepare(r.gpu, &c, (rn_constant *[4]){0}, &kernel));
        require(kernel->scratch_bytes <= LIMIT / 16);
        assert_int_equal(kernel->launches, 2 * 6);
        kernel->destroy(kernel);
        expect(&c, "cuBLASLt convolution by patches");
        gradient_case(&c, 1, RN_CONV_FILTER_GRAD, RN_F32, image);
        expect(&c, "cuBLASLt convolution filter gradient by patches");
        gradient_case(&c, 1, RN_CONV_FILTER_GRAD, RN_F16, image);
        expect(&c, "cuDNN convolution filter gradient");
    }
    rig_close(&r);
}

static void pointwise_gradients_are_products(void **state) {
    rig_open_doubles(&r, "13");
    for (rn_dtype dtype = RN_F16; dtype <= RN_F64; dtype++) {
        kernel_case c;
        gradient_case(&c, dtype, RN_CONV_INPUT_GRAD, dtype, images_of(5, 3, 1, 1));
        expect(&c, "cuBLASLt 1x1 convolution input gradient");
        gradient_case(&c, dtype, RN_CONV_FILTER_GRAD, dtype, images_of(5, 3, 1, 1));
        expect(&c, "cuBLASLt 1x1 convolution filter gradient");
    }
    rig_close(&r);
}

static void a_fused_relu_keeps_nan_and_infinity(void **state) {
    static const char *const kernels[] = {"cuDNN fused convolution", "cuBLASLt 1x1 convolution"};
    rig_open_doubles(&r, "13");
    for (int i = 0; i < 2; i++) {
        kernel_case c;
        conv_case(&c, 1, RN_F32, images_of(4, 3, i ? 1 : 3, 1), BIAS | RELU);
        memcpy(c.inputs[2], (float[]){NAN, -INFINITY, INFINITY}, 3 * sizeof(float));
        expect(&c, kernels[i]);
    }
    rig_close(&r);
}

/* ---- When something is missing or wrong ---- */

static void cudnn_stands_in_for_the_other_libraries(void **state) {
    static const unsigned missing[] = {RN_LIBRARY_CUBLAS, RN_LIBRARY_NVRTC};
    for (size_t i = 0; i < RN_COUNT(missing); i++) {
        rig_init(&r, use_doubles("13"));
        r.config.disabled = missing[i];
        rig_open(&r);
        kernel_case c;
        conv_case(&c, 1, RN_F32, images_of(8, 4, 3, 1), LAYER);
        expect(&c, "cuDNN fused convolution");
        conv_case(&c, 1, RN_F32, images_of(2, 4, i ? 3 : 1, 1), 0);
        expect(&c, "cuDNN convolution");
        rig_close(&r);
    }
}

static void a_wrong_fused_call_is_turned_off(void **state) {
    rig_open_doubles(&r, "13");
    doubles_set("WRONG", "lt,fused");
    kernel_case c;
    conv_case(&c, 1, RN_F32, images_of(8, 4, 3, 1), LAYER);
    expect_refusal(&c);
    conv_case(&c, 1, RN_F32, images_of(8, 4, 1, 1), 0);
    expect(&c, "cuDNN convolution");
    assert_contains(r.log, "warning: Convolution by patches is turned off");
    assert_contains(r.log, "warning: cuDNN's fused convolution is turned off");
    assert_contains(r.log, "warning: cuBLASLt is turned off");
    case_matmul(&c, RN_F32, 5, 7, 3);
    expect(&c, "cuBLAS gemm");
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cublas_lt_applies_bias_residual_and_relu),
        cmocka_unit_test(split_sums_of_halves_stay_in_f32),
        cmocka_unit_test(what_a_library_cannot_apply_is_refused),
        cmocka_unit_test(an_old_cublas_lt_gets_no_halves_with_gaps),
        cmocka_unit_test(a_few_rows_take_any_epilogue),
        cmocka_unit_test(integers_wrap_in_large_tiles),
        cmocka_unit_test(narrow_weights_are_read_directly_or_widened),
        cmocka_unit_test(half_a_byte_of_codes_is_widened),
        cmocka_unit_test(a_few_rows_by_narrow_weights_take_any_dtype_and_epilogue),
        cmocka_unit_test(convolutions_take_their_routes),
        cmocka_unit_test(the_direct_kernel_takes_any_small_window),
        cmocka_unit_test(patches_are_cut_into_slices),
        cmocka_unit_test(pointwise_gradients_are_products),
        cmocka_unit_test(a_fused_relu_keeps_nan_and_infinity),
        cmocka_unit_test(cudnn_stands_in_for_the_other_libraries),
        cmocka_unit_test(a_wrong_fused_call_is_turned_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
