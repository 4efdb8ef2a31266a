/* Each instruction set against the reference kernels. */
#include "tests/cpu/support.h"

enum { SMALL = 400, LARGE = 40000 };

static const rn_device_config one_thread = {.threads = 1, .blas = RN_BLAS_BUILTIN};

static int case_count(int family, int usual) {
    bool many_kinds = family == RN_MAP, product = family == RN_MATMUL || family == RN_CONV;
    return usual * (many_kinds ? 8 : product ? 2 : 1) * (full_run() ? 30 : 1);
}

static void small_cases_of_every_family(void **isa) {
    test_cpu cpu;
    open_cpu(&cpu, *isa, one_thread);
    for (int family = 0; family < CASE_FAMILY_COUNT; family++) {
        int count = case_count(family, 80);
        assert_int_equal(check_random_cases(cpu.device, (rn_family)family, count, SMALL), count);
    }
    close_cpu(&cpu);
}

static void large_cases_give_the_same_bytes_on_any_threads(void **isa) {
    for (int family = 0; family < CASE_FAMILY_COUNT; family++)
        for (int seed = 1; seed <= case_count(family, 2); seed++) {
            kernel_case c;
            case_random(&c, (rn_family)family, (uint64_t)seed + 1000, LARGE);
            check_on_any_threads(*isa, &c);
        }
}

static void resampling_and_fourier_transforms(void **isa) {
    static const rn_family families[] = {RN_RESAMPLE, RN_FOURIER};
    for (size_t i = 0; i < RN_COUNT(families); i++)
        for (int seed = 1; seed <= case_count(families[i], 60); seed++) {
            kernel_case c;
            case_random(&c, families[i], (uint64_t)seed, seed % 10 ? SMALL : LARGE / 4);
            check_on_any_threads(*isa, &c);
        }
}

/* Every number of rows and of vectors in a register tile, and several blocks along each side. */
static void products_of_every_tile_and_block(void **isa) {
    static const int64_t blocked[][3] = {{1, 400, 300}, {7, 800, 70}, {1000, 3, 17},
                                         {2, 5, 2100},  {5, 9001, 1}, {2, 4100, 7}};
    kernel_case c;
    for (int64_t m = 1; m <= 11; m++)
        for (int64_t n = m % 4 + 1; n <= 68; n += 7) {
            product_case(&c, m % 2 == n % 2 ? RN_F32 : RN_F64, m, 3, n);
            check_on_any_threads(*isa, &c);
        }
    for (size_t i = 0; i < 2 * RN_COUNT(blocked); i++) {
        product_case(&c, RN_F32, blocked[i / 2][0], blocked[i / 2][1], blocked[i / 2][2]);
        c.constants = i % 2 << 1;
        check_on_any_threads(*isa, &c);
    }
}

static void batches_of_tiny_products(void **isa) {
    for (int64_t i = 0; i < 12; i++) {
        kernel_case c;
        rn_matmul_desc p = {.batch = {2, {7, 300}}, .m = 1 + i % 4, .n = 1 + i % 5, .k = 1 + i % 3};
        p.a = (rn_matrix){{1, {0, p.m * p.k}}, i & 1 ? p.m : p.k, i & 1};
        p.b = (rn_matrix){{2, {300 * p.k * p.n, p.k * p.n}}, i & 2 ? p.k : p.n, i & 2};
        rn_dtype dtype = i % 3 ? RN_F32 : RN_F64;
        case_begin(&c, RN_MATMUL, (uint64_t)i);
        c.desc.matmul = p;
        case_add_input(&c, dtype, 1 + 300 * p.m * p.k, VALUES_COARSE);
        case_add_input(&c, dtype, 2 + 2100 * p.k * p.n, VALUES_COARSE);
        case_random_epilogue(&c, 2100 * p.m, p.n);
        case_add_output(&c, dtype, 2100 * p.m * p.n);
        assert_contains(check_on_any_threads(*isa, &c).kernel, "tiny");
    }
}

static void few_rows_by_transposed_weights(void **isa) {
    for (int64_t m = 1; m <= 25; m += 6) {
        kernel_case c;
        product_case(&c, RN_F32, m, 70 + m, 300 + m);
        c.desc.matmul.b = (rn_matrix){.leading = c.desc.matmul.k, .transposed = true};
        check_on_any_threads(*isa, &c);
    }
}

static void convolutions_cut_into_boxes(void **isa) {
    static const struct {
        int64_t batch, height, width, channels, out_channels, groups;
    } shapes[] = {{2, 1, 1100, 1, 3, 1}, {1, 40, 30, 2, 5, 1},        {60, 4, 5, 1, 4, 1},
                  {1, 3, 3, 50, 150, 1}, {1, 2, 2, 1040, 1040, 1040}, {1, 36, 36, 3, 6, 3}};
    for (size_t i = 0; i < RN_COUNT(shapes); i++) {
        kernel_case c;
        case_begin(&c, RN_CONV, i);
        rn_image_desc *d = &c.desc.image;
        *d = (rn_image_desc){shapes[i].batch, shapes[i].channels, shapes[i].out_channels,
                             shapes[i].groups};
        d->rows = (rn_window){shapes[i].height, shapes[i].height, 3, 1, 1, 1};
        d->columns = (rn_window){shapes[i].width, shapes[i].width, 3, 1, 1, 1};
        int64_t pixels = d->batch * shapes[i].height * shapes[i].width;
        case_add_input(&c, RN_F32, pixels * d->channels, VALUES_COARSE);
        case_add_input(&c, RN_F32, 9 * d->channels / d->groups * d->out_channels, VALUES_COARSE);
        case_random_epilogue(&c, pixels, d->out_channels);
        case_add_output(&c, RN_F32, pixels * d->out_channels);
        c.constants = i % 2 << 1;
        check_on_any_threads(*isa, &c);
    }
}

/* Several parts, boxes and blocks of each kind, with and without packing, strides and padding. */
static void convolution_gradients_cut_into_blocks(void **isa) {
    static const rn_image_desc images[] = {
        {9, 2, 16, 1, {14, 14, 3, 1, 1, 1}, {14, 14, 3, 1, 1, 1}},
        {2, 1, 3, 1, {1, 1, 1, 1, 1, 0}, {1100, 549, 3, 2, 1, 0}},
        {1, 70, 140, 2, {3, 3, 3, 1, 1, 1}, {3, 2, 3, 2, 1, 1}},
        {5, 80, 80, 80, {13, 12, 2, 1, 1, 0}, {17, 15, 2, 1, 2, 0}},
        {3, 3, 6, 3, {40, 10, 3, 4, 6, 5}, {90, 30, 2, 3, 1, 0}}};
    for (size_t i = 0; i < 2 * RN_COUNT(images); i++) {
        kernel_case c;
        case_begin(&c, i % 2 ? RN_CONV_FILTER_GRAD : RN_CONV_INPUT_GRAD, i);
        c.desc.image = images[i / 2];
        case_add_conv_grad(&c, RN_F32, VALUES_COARSE);
        check_on_any_threads(*isa, &c);
    }
}

static void check_instruction(const test_cpu *cpu, rn_opcode opcode, rn_dtype dtype,
                              rn_dtype result) {
    enum { COUNT = 211 };
    kernel_case c;
    case_begin(&c, RN_MAP, opcode * 100 + result);
    c.desc.map = (rn_shape){1, {COUNT}};
    for (int i = 0; i < rn_opcodes[opcode].arity; i++) {
        rn_dtype loaded = opcode == RN_EW_SELECT && i == 0 ? RN_BOOL : dtype;
        c.views[i].strides[0] = 1;
        case_add_input(&c, loaded, COUNT, VALUES_ANY);
        case_add_instr(&c, (rn_instr){.opcode = RN_EW_LOAD, .dtype = loaded, .slot = i});
    }
    bool can_fault = opcode >= RN_EW_DIV && opcode <= RN_EW_POW && rn_dtype_in(dtype, RN_INTEGERS);
    for (int64_t i = 0; can_fault && i < COUNT; i++) {
        rn_scalar right = rn_scalar_load(dtype, c.inputs[1], i);
        right.u = opcode == RN_EW_POW ? right.u % 128 : right.u | 1;
        rn_scalar_store(dtype, c.inputs[1], i, right);
    }
    int reg = case_add_instr(&c, (rn_instr){.opcode = opcode, .dtype = result, .args = {0, 1, 2}});
    case_add_instr(&c, (rn_instr){.opcode = RN_EW_STORE, .dtype = result, .args = {reg}});
    case_add_output(&c, result, COUNT);
    bool function = opcode >= RN_EW_EXP && opcode <= RN_EW_SIGMOID;
    c.ulps = function || opcode == RN_EW_POW || opcode == RN_EW_ATAN2 ? 5 : 0;
    finish_case(cpu, &c);
}

static void every_opcode_and_cast_in_every_dtype(void **isa) {
    test_cpu cpu;
    open_cpu(&cpu, *isa, one_thread);
    for (rn_dtype dtype = RN_F16; dtype <= RN_BOOL; dtype++) {
        for (rn_dtype to = RN_F16; to <= RN_BOOL; to++)
            check_instruction(&cpu, RN_EW_CAST, dtype, to);
        for (rn_opcode opcode = RN_EW_SELECT; opcode < RN_OPCODE_COUNT; opcode++)
            if (rn_dtype_in(dtype, rn_opcodes[opcode].dtypes))
                check_instruction(&cpu, opcode, dtype, opcode >= RN_EW_EQUAL ? RN_BOOL : dtype);
    }
    close_cpu(&cpu);
}

static void transposes_of_every_height(void **isa) {
    for (int64_t rows = 2; rows <= 19; rows++) {
        kernel_case c;
        case_begin(&c, RN_MAP, (uint64_t)rows);
        c.desc.map = (rn_shape){2, {rows, 37}};
        c.views[0] = (rn_view){0, {1, rows}};
        case_add_input(&c, RN_F32, rows * 37, VALUES_ANY);
        case_add_instr(&c, (rn_instr){RN_EW_LOAD, RN_F32});
        case_add_instr(&c, (rn_instr){RN_EW_STORE, RN_F32});
        case_add_output(&c, RN_F32, rows * 37);
        check_on_any_threads(*isa, &c);
    }
}

/* Whole bands of rows and a partial one, on both sides of the longest row that is transposed. */
static void normalizations_of_short_rows(void **isa) {
    for (int i = 0; i < 9 * RN_NORMALIZATION_COUNT; i++) {
        kernel_case c;
        case_begin(&c, RN_NORMALIZE, (uint64_t)i);
        rn_axis_desc *axis = &c.desc.axis;
        *axis = (rn_axis_desc){case_between(&c, 1, 700), 1 + i % 9, 1};
        axis->normalization = (rn_normalization)(i / 9);
        axis->epsilon = axis->normalization >= RN_STANDARDIZE ? 0.01 : 0;
        case_add_input(&c, RN_F32, axis->outer * axis->length, VALUES_GAPPED);
        case_add_output(&c, RN_F32, axis->outer * axis->length);
        c.ulps = 16;
        c.magnitude = axis->normalization != RN_SOFTMAX;
        check_on_any_threads(*isa, &c);
    }
}

static void a_map_without_inputs_fills(void **isa) {
    kernel_case c;
    case_begin(&c, RN_MAP, 0);
    c.desc.map = (rn_shape){1, {100001}};
    case_add_instr(&c, (rn_instr){.opcode = RN_EW_CONST, .dtype = RN_F32, .constant.f = 2.5});
    case_add_instr(&c, (rn_instr){RN_EW_STORE, RN_F32});
    case_add_output(&c, RN_F32, 100001);
    check_on_any_threads(*isa, &c);
}

static void nothing_is_read_past_an_operand(void **isa) {
    test_cpu cpu;
    open_cpu(&cpu, *isa, one_thread);
    for (int family = 0; family < CASE_FAMILY_COUNT; family++)
        for (int seed = 1; seed <= case_count(family, 40); seed++) {
            kernel_case c;
            case_random(&c, (rn_family)family, (uint64_t)seed + 2000, SMALL);
            check_reads(&cpu, &c);
            case_release(&c);
        }
    close_cpu(&cpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_cases_of_every_family),
        cmocka_unit_test(large_cases_give_the_same_bytes_on_any_threads),
        cmocka_unit_test(resampling_and_fourier_transforms),
        cmocka_unit_test(products_of_every_tile_and_block),
        cmocka_unit_test(batches_of_tiny_products),
        cmocka_unit_test(few_rows_by_transposed_weights),
        cmocka_unit_test(convolutions_cut_into_boxes),
        cmocka_unit_test(convolution_gradients_cut_into_blocks),
        cmocka_unit_test(every_opcode_and_cast_in_every_dtype),
        cmocka_unit_test(transposes_of_every_height),
        cmocka_unit_test(normalizations_of_short_rows),
        cmocka_unit_test(a_map_without_inputs_fills),
        cmocka_unit_test(nothing_is_read_past_an_operand),
    };
    return run_for_each_isa(tests, RN_COUNT(tests));
}
