/* Top-k and scatters of the sizes that take selection or the radix sort, and vectorised copies. */
#include "tests/cuda/rig.h"
#include "tests/doubles/use.h"
#include "tests/support/check.h"

static rig r;

static void expect(kernel_case *c, const char *kernel) {
    assert_string_equal(check_case(r.gpu, c).kernel, kernel);
    case_release(c);
}

static void check_top_k(rn_dtype dtype, rn_top_k_desc top, case_values values, const char *kernel) {
    kernel_case c;
    case_begin(&c, RN_TOP_K, (uint64_t)top.length);
    c.desc.top_k = top;
    case_add_input(&c, dtype, top.rows * top.length, values);
    case_add_output(&c, dtype, top.rows * top.k);
    case_add_output(&c, RN_I32, top.rows * top.k);
    expect(&c, kernel);
}

static bool is_sampled(rn_dtype dtype) {
    bool is_other_key = dtype == RN_F16 || dtype == RN_F64 || dtype == RN_I8 || dtype == RN_U64;
    return dtype == RN_F32 || (full_run() && is_other_key);
}

static void a_few_of_a_long_row_are_selected(void **state) {
    /* The last slice of the third has fewer than k. */
    static const rn_top_k_desc sizes[] = {{3, 513, 1}, {2, 2100, 128}, {2, 16387, 7}};
    rig_open_doubles(&r, "13");
    for (rn_dtype dtype = RN_F16; dtype < RN_BOOL; dtype++)
        for (size_t i = 0; is_sampled(dtype) && i < RN_COUNT(sizes); i++)
            check_top_k(dtype, sizes[i], i == 1 ? VALUES_ANY : VALUES_GAPPED,
                        "NVRTC top-k by selection");
    if (full_run()) /* this takes three rounds */
        check_top_k(RN_F32, (rn_top_k_desc){1, 540000, 128}, VALUES_ANY,
                    "NVRTC top-k by selection");
    rig_close(&r);
}

static void long_rows_take_a_radix_sort(void **state) {
    rig_open_doubles(&r, "13");
    for (rn_dtype dtype = RN_F16; dtype < RN_BOOL; dtype++)
        if (is_sampled(dtype))
            check_top_k(dtype, (rn_top_k_desc){1, 4099, 4099}, VALUES_ANY, "NVRTC radix sort");
    check_top_k(RN_F32, (rn_top_k_desc){2, 4100, 900}, VALUES_GAPPED, "NVRTC radix sort");
    rig_close(&r);
}

/* Sums of such numbers have other bits in any other order, and no difference is allowed. */
static void case_scatter(kernel_case *c, rn_dtype dtype, rn_gather_desc scatter, bool has_start) {
    int64_t tables = scatter.batch * scatter.outer;
    int64_t indices = scatter.batch * scatter.count * scatter.depth;
    int64_t result = tables * scatter.lengths[0] * RN_MAX(scatter.lengths[1], 1) * scatter.inner;
    case_begin(c, RN_SCATTER, 1);
    c->desc.gather = scatter;
    c->is_aligned = !has_start;
    case_add_input(c, dtype, tables * scatter.count * scatter.inner, VALUES_UNIT);
    case_add_input(c, RN_I64, indices, VALUES_COARSE);
    for (int64_t i = 0; i < indices; i++)
        ((int64_t *)c->inputs[1])[i] = case_between(c, 0, scatter.lengths[i % scatter.depth] - 1);
    if (has_start)
        case_add_input(c, dtype, result, VALUES_UNIT);
    case_add_output(c, dtype, result);
}

static void many_updates_are_sorted_and_keep_their_order(void **state) {
    static const rn_gather_desc scatters[] = {
        {.batch = 1, .outer = 1, .count = 4500, .inner = 1, .lengths = {700}, .depth = 1},
        {.batch = 2, .outer = 3, .count = 257, .inner = 9, .lengths = {1}, .depth = 1},
        {.batch = 2, .outer = 1, .count = 2049, .inner = 4, .lengths = {300, 250}, .depth = 2}};
    rig_open_doubles(&r, "13");
    for (size_t i = 0; i < (full_run() ? 3 : 1) * RN_COUNT(scatters); i++) {
        kernel_case c;
        size_t round = i / RN_COUNT(scatters);
        rn_gather_desc scatter = scatters[i % RN_COUNT(scatters)];
        scatter.combine = round == 2 ? RN_EW_STORE : RN_EW_ADD;
        case_scatter(&c, round ? RN_F16 : RN_F32, scatter, i % 2);
        expect(&c, "NVRTC sorted scatter");
    }
    kernel_case c;
    case_scatter(&c, RN_F32, scatters[0], false);
    c.desc.gather.combine = RN_EW_ADD;
    ((int64_t *)c.inputs[1])[4000] = 700; /* the fault is reported, and nothing is overrun */
    expect(&c, "NVRTC sorted scatter");
    rig_close(&r);
}

static void copies_match_where_they_are_vectors(void **state) {
    static const rn_family families[] = {RN_ASSEMBLE, RN_GATHER};
    rig_open_doubles(&r, "13");
    for (size_t i = 0; i < RN_COUNT(families); i++) {
        for (uint64_t seed = 1; seed <= 60; seed++) {
            kernel_case c;
            case_random(&c, families[i], seed, 900);
            c.is_aligned = true;
            bool is_usual = rn_dtype_size(c.operands[0].dtype) == 4 && c.desc.piece_count <= 2 &&
                            (families[i] == RN_ASSEMBLE || c.operands[1].dtype == RN_I64);
            if (is_usual || full_run())
                require(check_case(r.gpu, &c).supported);
            case_release(&c);
        }
    }
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_few_of_a_long_row_are_selected),
        cmocka_unit_test(long_rows_take_a_radix_sort),
        cmocka_unit_test(many_updates_are_sorted_and_keep_their_order),
        cmocka_unit_test(copies_match_where_they_are_vectors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
