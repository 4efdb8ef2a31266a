/* The paths that seeded cases seldom reach, against the reference kernels: superinstructions, casts
 * at a tie, each way of sorting, crowded strides, and scatters that skip. */
#include <math.h>

#include "tests/cpu/support.h"

enum { COUNT = 1111 };

static int load(kernel_case *c, rn_dtype dtype) {
    int slot = case_add_input(c, dtype, COUNT, VALUES_ANY);
    c->views[slot].strides[0] = 1;
    return case_add_instr(c, (rn_instr){.opcode = RN_EW_LOAD, .dtype = dtype, .slot = slot});
}

static int constant(kernel_case *c, rn_dtype dtype, double number) {
    rn_scalar value = rn_scalar_cast((rn_scalar){.f = number}, RN_F64, dtype);
    return case_add_instr(c, (rn_instr){.opcode = RN_EW_CONST, .dtype = dtype, .constant = value});
}

static int apply(kernel_case *c, rn_opcode opcode, rn_dtype dtype, int a, int b, int third) {
    return case_add_instr(c, (rn_instr){.opcode = opcode, .dtype = dtype, .args = {a, b, third}});
}

static void begin_map(kernel_case *c, uint64_t seed) {
    case_begin(c, RN_MAP, seed);
    c->desc.map = (rn_shape){1, {COUNT}};
}

static void check_map(const rn_cpu_isa *isa, kernel_case *c, rn_dtype dtype, int result) {
    apply(c, RN_EW_STORE, dtype, result, 0, 0);
    case_add_output(c, dtype, COUNT);
    check_on_any_threads(isa, c);
}

static void constant_powers(void **isa) {
    static const double exponents[] = {2, 3, -1, 0.5, -0.5, 4};
    for (rn_dtype dtype = RN_F16; dtype <= RN_F64; dtype++)
        for (size_t i = 0; i < RN_COUNT(exponents); i++) {
            kernel_case c;
            begin_map(&c, i);
            int x = load(&c, dtype), exponent = constant(&c, dtype, exponents[i]);
            c.ulps = 2;
            check_map(*isa, &c, dtype, apply(&c, RN_EW_POW, dtype, x, exponent, 0));
        }
}

/* Bounds in order, crossed and NaN, with either applied first. */
static void clamps(void **isa) {
    static const double bounds[][2] = {{-1, 6}, {6, -1}, {NAN, 1}, {1, NAN}};
    for (rn_dtype dtype = RN_F16; dtype <= RN_U64; dtype++)
        for (size_t i = 0; i < 2 * RN_COUNT(bounds); i++) {
            kernel_case c;
            begin_map(&c, i);
            int x = load(&c, dtype);
            for (size_t turn = i; turn < i + 2; turn++) {
                int bound = constant(&c, dtype, bounds[i / 2][turn % 2]);
                x = apply(&c, turn % 2 ? RN_EW_MIN : RN_EW_MAX, dtype, x, bound, 0);
            }
            check_map(*isa, &c, dtype, x);
        }
}

/* select(x < 0, x * y + z, y), and the same with each pair of operands swapped. */
static void choices_by_sign_and_sums_of_products(void **isa) {
    for (rn_dtype dtype = RN_F16; dtype <= RN_I64; dtype++)
        for (int swaps = 0; swaps < 2; swaps++) {
            kernel_case c;
            begin_map(&c, dtype);
            int tested[2], terms[2];
            tested[0] = load(&c, dtype);
            tested[1] = constant(&c, dtype, 0);
            terms[0] = load(&c, dtype);
            int y = load(&c, dtype);
            terms[1] = apply(&c, RN_EW_MUL, dtype, tested[0], y, 0);
            int sum = apply(&c, RN_EW_ADD, dtype, terms[swaps], terms[!swaps], 0);
            int test = apply(&c, RN_EW_LESS, RN_BOOL, tested[swaps], tested[!swaps], 0);
            check_map(*isa, &c, dtype, apply(&c, RN_EW_SELECT, dtype, test, sum, y));
        }
}

/* One away from a tie, rounding to f32 first would land on the tie and then go the wrong way. */
static void casts_to_halves_round_once(void **isa) {
    static const rn_dtype sources[] = {RN_F64, RN_I32, RN_U32, RN_I64, RN_U64};
    for (size_t i = 0; i < 2 * RN_COUNT(sources); i++) {
        rn_dtype from = sources[i / 2], to = i % 2 ? RN_F16 : RN_BF16;
        kernel_case c;
        begin_map(&c, i);
        int x = load(&c, from), bits = to == RN_F16 ? 11 : 8;
        for (int64_t at = 0; at < COUNT; at++) {
            uint64_t tie = (UINT64_C(1) << bits) + 2 * (uint64_t)case_between(&c, 0, 99) + 1;
            int shift = (int)case_between(&c, 0, 8 * (int)rn_dtype_size(from) - 2 - bits);
            rn_scalar near = {.u = (tie << shift) + (uint64_t)case_between(&c, -1, 1)};
            near.u = at % 2 ? near.u : 0 - near.u;
            near = rn_scalar_cast(near, RN_I64, from);
            if (from == RN_F64)
                near.f = ldexp(near.f, -shift);
            rn_scalar_store(from, c.inputs[0], at, near);
        }
        check_map(*isa, &c, to, apply(&c, RN_EW_CAST, to, x, 0, 0));
    }
}

static void sorting_by_rank_radix_and_heap(void **isa) {
    static const rn_top_k_desc sizes[] = {{3, 5, 5},     {2, 128, 128}, {2, 129, 129},
                                          {1, 700, 100}, {1, 700, 40},  {1, 4500, 520}};
    for (rn_dtype dtype = RN_F16; dtype <= RN_U64; dtype++)
        for (size_t i = 0; i < RN_COUNT(sizes); i++) {
            kernel_case c;
            case_begin(&c, RN_TOP_K, i);
            const rn_top_k_desc *d = &sizes[i];
            c.desc.top_k = *d;
            case_add_input(&c, dtype, d->rows * d->length,
                           (i + dtype) % 3 ? VALUES_ANY : VALUES_GAPPED);
            case_add_output(&c, dtype, d->rows * d->k);
            case_add_output(&c, RN_I32, d->rows * d->k);
            check_on_any_threads(*isa, &c);
        }
}

static void strides_that_crowd_the_cache(void **isa) {
    enum { LINES = 70, STRIDE = 512 };
    kernel_case c;
    for (rn_dtype dtype = RN_F16; dtype <= RN_I8; dtype++) {
        case_begin(&c, RN_MAP, dtype);
        c.desc.map = (rn_shape){2, {STRIDE, LINES}};
        c.views[0] = (rn_view){0, {1, STRIDE}};
        case_add_input(&c, dtype, LINES * STRIDE, VALUES_ANY);
        apply(&c, RN_EW_STORE, dtype, apply(&c, RN_EW_LOAD, dtype, 0, 0, 0), 0, 0);
        case_add_output(&c, dtype, LINES * STRIDE);
        check_on_any_threads(*isa, &c);
    }
    for (rn_dtype dtype = RN_F16; dtype <= RN_F64; dtype++) {
        case_begin(&c, RN_NORMALIZE, dtype);
        c.desc.axis = (rn_axis_desc){1, LINES, STRIDE / 4, 0.01};
        c.desc.axis.normalization = (rn_normalization)(dtype % RN_NORMALIZATION_COUNT);
        case_add_input(&c, dtype, LINES * STRIDE / 4, VALUES_UNIT);
        case_add_output(&c, dtype, LINES * STRIDE / 4);
        c.ulps = 16;
        c.magnitude = 1;
        check_on_any_threads(*isa, &c);
    }
}

/* The last case of each width has an index past the end, which is still an error. */
static void scatters_that_skip_negative_indices(void **isa) {
    enum { SEGMENTS = 9 };
    for (int i = 0; i < 6; i++) {
        int64_t inner = i % 2 ? 40 : 1;
        rn_dtype dtype = i < 2 ? RN_I32 : RN_I64;
        kernel_case c;
        case_begin(&c, RN_SCATTER, (uint64_t)i);
        c.desc.gather = (rn_gather_desc){1, 1, COUNT, inner, {SEGMENTS}, 1};
        c.desc.gather.combine = RN_EW_ADD;
        c.desc.gather.skips_negative = true;
        case_add_input(&c, RN_F32, COUNT * inner, VALUES_UNIT);
        case_add_input(&c, dtype, COUNT, VALUES_COARSE);
        for (int64_t at = 0; at < COUNT; at++)
            rn_scalar_store(dtype, c.inputs[1], at,
                            (rn_scalar){.i = case_between(&c, -2 * SEGMENTS, SEGMENTS - (i < 4))});
        case_add_output(&c, RN_F32, SEGMENTS * inner);
        check_on_any_threads(*isa, &c);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constant_powers),
        cmocka_unit_test(clamps),
        cmocka_unit_test(choices_by_sign_and_sums_of_products),
        cmocka_unit_test(casts_to_halves_round_once),
        cmocka_unit_test(sorting_by_rank_radix_and_heap),
        cmocka_unit_test(strides_that_crowd_the_cache),
        cmocka_unit_test(scatters_that_skip_negative_indices),
    };
    return run_for_each_isa(tests, RN_COUNT(tests));
}
