/* Builds cases of products by narrow weights. */
#include "tests/support/narrow_case.h"

static void set(kernel_case *c, int input, int64_t i, double number) {
    rn_scalar_store(c->operands[input].dtype, c->inputs[input], i, (rn_scalar){.f = number});
}

/* Each block that may be rounded has 127 as its peak, so that rounding changes nothing. */
static void add_rows(kernel_case *c, rn_dtype dtype) {
    const rn_matmul_desc *p = &c->desc.matmul;
    const rn_narrow_desc *format = &c->desc.narrow;
    case_add_input(c, dtype, p->m * p->k, VALUES_COARSE);
    for (int64_t i = 0; i < p->m * p->k; i++) {
        bool is_peak = format->may_round_input && i % p->k % format->block_size == 0;
        set(c, RN_NARROW_X, i, (double)(is_peak ? -INT8_MAX : case_between(c, -4, 4)));
    }
}

/* Scales are sometimes too small for f16. */
static void add_codes(kernel_case *c) {
    const rn_matmul_desc *p = &c->desc.matmul;
    const rn_narrow_desc *format = &c->desc.narrow;
    int64_t blocks = rn_narrow_blocks(&c->desc);
    int64_t codes = case_one_in(c, 2) ? p->k : blocks * format->block_size;
    case_add_input(c, RN_U8, p->n * ((codes * format->bits + 7) / 8), VALUES_ANY);
    case_add_input(c, RN_F32, p->n * blocks, VALUES_COARSE);
    if (format->has_zero_points)
        case_add_input(c, RN_F32, p->n * blocks, VALUES_COARSE);
    double unit = case_one_in(c, 3) ? 0x1p-26 : 0x1p-6;
    for (int64_t i = 0; i < p->n * blocks; i++) {
        set(c, RN_NARROW_SCALES, i, unit * (double)case_between(c, -2, 3));
        if (format->has_zero_points)
            set(c, RN_NARROW_ZERO_POINTS, i, (double)case_between(c, 0, 2 << format->bits) / 2);
    }
}

static void add_factors(kernel_case *c, const rn_kernel_desc *desc, rn_dtype dtype) {
    c->desc.matmul = desc->matmul;
    c->desc.narrow = desc->narrow;
    add_rows(c, dtype);
    rn_dtype half = case_one_in(c, 2) ? RN_F16 : RN_BF16;
    if (desc->narrow.block_size)
        add_codes(c);
    else
        case_add_input(c, dtype == RN_F32 ? half : dtype, desc->matmul.n * desc->matmul.k,
                       VALUES_COARSE);
    c->desc.constant_inputs = c->constants = (1U << c->desc.input_count) - 2;
}

void case_narrow(kernel_case *c, const rn_kernel_desc *desc, rn_dtype dtype, uint64_t seed) {
    case_begin(c, RN_NARROW_MATMUL, seed);
    add_factors(c, desc, dtype);
    case_add_output(c, dtype, desc->matmul.m * desc->matmul.n);
}

void case_random_narrow(kernel_case *c, uint64_t seed, int64_t most_rows) {
    case_begin(c, RN_NARROW_MATMUL, seed);
    rn_narrow_desc format = {.bits = 2 << case_between(c, 0, 3)};
    if (format.bits < 16) {
        format.block_size = 16 * case_extent(c, 8);
        format.has_zero_points = case_one_in(c, 2);
        format.may_round_input = case_one_in(c, 2);
    }
    int64_t m = case_extent(c, most_rows), n = case_extent(c, m < 4 ? 400 : 70);
    int64_t k = case_one_in(c, 2) ? 32 * case_extent(c, 9) : case_extent(c, 300);
    rn_kernel_desc desc = rn_narrow_product(m, n, k, format);
    rn_dtype dtype = case_dtype(c, RN_HALVES | RN_ONLY(RN_F32));
    add_factors(c, &desc, dtype);
    if (case_one_in(c, 2))
        case_random_epilogue(c, m, n);
    case_add_output(c, dtype, m * n);
}
