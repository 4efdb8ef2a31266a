/* The rules for numeric edges that docs/numerics.md states. */
#include "ops/reference.h"
#include "tests/ops/expression.h"

#define ROWS "r: f32[3, 3] nan 1 3 1 nan 3 1 3 nan"
#define ODD "x: f32[4] nan -inf inf -1"
#define LEAST "n: i32[2] -2147483648 7"

static void nan_passes_through(void **state) {
    static const expression_case cases[] = {
        {"maximum(x, 0)", "f32[4] nan 0 inf 0", {ODD}},
        {"maximum(0, x)", "f32[4] nan 0 inf 0", {ODD}},
        {"minimum(x, 0)", "f32[4] nan -inf 0 -1", {ODD}},
        {"minimum(0, x)", "f32[4] nan -inf 0 -1", {ODD}},
        {"relu(x)", "f32[4] nan 0 inf 0", {ODD}},
        {"relu6(x)", "f32[4] nan 0 6 0", {ODD}},
        {"leaky_relu(x)", "f32[4] nan -inf inf -0.2", {ODD}},
        {"elu(x)", "f32[4] nan -1 inf -0.63212056", {ODD}},
        {"clip(x, -2, 2)", "f32[4] nan -2 2 -1", {ODD}},
        {"sign(x)", "f32[4] nan -1 1 -1", {ODD}},
        {"x >= x", "bool[4] 0 1 1 1", {ODD}},
        {"reduce_max(r, axis=1)", "f32[3] nan nan nan", {ROWS}},
        {"reduce_min(r, axis=0)", "f32[3] nan nan nan", {ROWS}},
        {"argmax(r, axis=1)", "i64[3] 0 1 2", {ROWS}},
        {"argmin(r, axis=1)", "i64[3] 0 1 2", {ROWS}},
        {"argmax(x)", "i64[] 1", {"x: f32[3] inf nan nan"}},
        {"argmax(x)", "i64[] 1", {"x: f32[3] 1 2 2"}},
        {"top_k(r, 2)[1]", "i32[3, 2] 0 2 1 2 2 1", {ROWS}},
        {"max_pool(r[:, None, :, None], [1, 3], 1)", "f32[3, 1, 1, 1] nan nan nan", {ROWS}},
        {"relu(x[:, None] @ [[1]])", "f32[4, 1] nan 0 inf 0", {ODD}},
    };
    CHECK_EXPRESSIONS(cases);
}

static void large_arguments_do_not_overflow(void **state) {
    static const expression_case cases[] = {
        {"softmax(x)",
         "f32[3, 2] nan nan 0 1 0.5 0.5",
         {"x: f32[3, 2] -inf -inf -inf 0 1e30 1e30"}},
        {"log_softmax(x)", "f32[2] -2000 0", {"x: f32[2] -1000 1000"}},
        {"reduce_logsumexp(x, 1)",
         "f32[3] -inf inf 1000.69315",
         {"x: f32[3, 2] -inf -inf inf 0 1000 1000"}},
        {"softplus(x)", "f32[4] 0 1000 0 inf", {"x: f32[4] -1000 1000 -inf inf"}},
        {"log_sigmoid(x)", "f32[2] -1000 0", {"x: f32[2] -1000 1000"}},
        {"sigmoid(x)", "f32[4] nan 0 1 0.26894142", {ODD}},
        {"gelu(x, true)", "f16[2] 0 60000", {"x: f16[2] -60000 60000"}},
        {"reduce_mean(x)", "f16[] 60000", {"x: f16[2] 60000 60000"}},
        {"reduce_sum(x, [0, 2])",
         "f16[2] 0 4",
         {"x: f16[2, 2, 2] 60000 60000 1 1 -60000 -60000 1 1"}},
        {"x / sqrt(reduce_sum(x * x))", "f16[2] 0.6 0.8", {"x: f16[2] 300 400"}},
        {"x * rsqrt(reduce_mean(x ** cast(2.0, f16), -1, true) + 1e-5)",
         "f16[2] 1 -1",
         {"x: f16[2] 512 -512"}},
        {"x / maximum(reduce_sum(reshape(square(x), [1, 2])) / 2, 1) ** 0.5",
         "f16[2] 1 1",
         {"x: f16[2] 512 512"}},
        {"sqrt(reduce_mean(squared_difference(x, reduce_mean(x))))",
         "f16[] 500",
         {"x: f16[2] 0 1000"}},
        {"sqrt(reduce_mean(square(x)) - square(reduce_mean(x)))",
         "f16[] 500",
         {"x: f16[2] 0 1000"}},
        {"x * rsqrt(cast(maximum(cast(reduce_sum(x * x), f32), 1e-12), f16))",
         "f16[2] 1 0",
         {"x: f16[2] 512 0"}},
        {"x / sqrt(cast(reduce_mean(cast(x * x, f32)), f16))",
         "f16[2] 1 -1",
         {"x: f16[2] 512 -512"}},
        {"cast(x * x, f32) + 1", "f32[2] inf 2", {"x: f16[2] 300 1"}},
        {"reduce_sum(x * x)", "f16[] inf", {"x: f16[2] 300 400"}},
        {"l2_normalize(x)", "f16[2] 0.6 0.8", {"x: f16[2] 3000 4000"}},
        {"reduce_variance(x)", "f32[] 1", {"x: f32[2] 1000001 999999"}},
        {"layer_norm(x, epsilon=0)", "f32[2] 1 -1", {"x: f32[2] 1000001 999999"}},
        {"reduce_mean(n)", "i32[] 2147483646", {"n: i32[2] 2147483647 2147483645"}},
    };
    CHECK_EXPRESSIONS(cases);
}

static void integers_wrap(void **state) {
    static const expression_case cases[] = {
        {"n - 1", "i32[2] 2147483647 6", {LEAST}},
        {"-n", "i32[2] -2147483648 -7", {LEAST}},
        {"abs(n)", "i32[2] -2147483648 7", {LEAST}},
        {"n // -1", "i32[2] -2147483648 -7", {LEAST}},
        {"n % -1", "i32[2] 0 0", {LEAST}},
        {"truncatediv(n, -1)", "i64[1] -9223372036854775808", {"n: i64[1] -9223372036854775808"}},
        {"1 / n", "f64[2] -4.6566128730773926e-10 0.14285714285714285", {LEAST}},
        {"n // 2", "u64[1] 9223372036854775807", {"n: u64[1] 18446744073709551615"}},
        {"n ** 5", "i8[2] -13 0", {"n: i8[2] 3 4"}},
        {"reduce_sum(n)", "u8[] 44", {"n: u8[2] 200 100"}},
        {"cumprod(n)", "i16[2] 300 24464", {"n: i16[2] 300 300"}},
        {"n @ n", "i8[] -56", {"n: i8[2] 10 10"}},
        {"left_shift(1, n)", "i8[3] 1 -128 -128", {"n: i8[3] -1 7 100"}},
        {"right_shift(-128, n)", "i8[3] -128 -1 -1", {"n: i8[3] -1 7 100"}},
        {"range(n[0], n[1], 9223372036854775807)",
         "i64[3] -9223372036854775808 -1 9223372036854775806",
         {"n: i64[2] -9223372036854775808 9223372036854775807"}},
    };
    CHECK_EXPRESSIONS(cases);
}

static void casts_saturate_floats_and_wrap_integers(void **state) {
    static const expression_case cases[] = {
        {"cast(x, i32)", "i32[4] 0 -2147483648 2147483647 -1", {ODD}},
        {"cast(x, u64)", "u64[4] 0 0 18446744073709551615 0", {ODD}},
        {"cast(x, u8)", "u8[3] 255 0 1", {"x: f32[3] 300 -1.9 1.9"}},
        {"cast(x, bool)", "bool[4] 1 1 1 1", {ODD}},
        {"cast(n, u8)", "u8[2] 44 255", {"n: i32[2] 300 -1"}},
        {"cast(x, f16)", "f16[2] inf 65504", {"x: f32[2] 65520 65519"}},
        {"round(x)", "f32[5] 0 2 2 0 -2", {"x: f32[5] 0.5 1.5 2.5 -0.5 -2.5"}},
        {"1 // x", "f32[1] 10", {"x: f32[1] 0.1"}},
    };
    CHECK_EXPRESSIONS(cases);
}

static void bad_data_is_an_error(void **state) {
    static const expression_case cases[] = {
        {"7 / n", "error: division by zero", {"n: i32[2] 1 0"}},
        {"7 // n", "error: division by zero", {"n: u8[2] 1 0"}},
        {"n % 0", "error: division by zero", {"n: i64[2] 1 0"}},
        {"truncatediv(7, n)", "error: division by zero", {"n: i32[2] 1 0"}},
        {"truncatemod(7, n)", "error: division by zero", {"n: i32[2] 1 0"}},
        {"2 ** n", "error: negative", {"n: i32[2] 1 -1"}},
        {"gather(x, n)", "error: index 4", {ODD, "n: i32[2] 0 4"}},
        {"gather(x, n)", "error: index -1", {ODD, "n: i8[] -1"}},
        {"x[n]", "error: index -5", {ODD, "n: i64[2] -4 -5"}},
        {"x[n]", "error: index", {ODD, "n: u64[1] 18446744073709551615"}},
        {"gather_nd(r, n)", "error: index 3", {ROWS, "n: i32[2] 0 3"}},
        {"gather(x[:0], n)", "error: axis 0 is empty", {ODD, "n: i32[1] 0"}},
        {"random_uniform([2], 3, n)", "error: ", {"n: i32[] 2"}},
        {"shape(zeros([n, 0], u8))", "error: use out_type=i64", {"n: i64[] 3000000000"}},
    };
    CHECK_EXPRESSIONS(cases);
}

#define NONE "x: f32[0, 2]"

static void empty_tensors_give_identities(void **state) {
    static const expression_case cases[] = {
        {"reduce_sum(x, 0)", "f32[2] 0 0", {NONE}},
        {"reduce_sum(x, 1)", "f32[0]", {NONE}},
        {"reduce_prod(x)", "f32[] 1", {NONE}},
        {"reduce_mean(x)", "f32[] nan", {NONE}},
        {"reduce_std(x)", "f32[] nan", {NONE}},
        {"reduce_max(x)", "f32[] -inf", {NONE}},
        {"reduce_min(x)", "f32[] inf", {NONE}},
        {"reduce_logsumexp(x)", "f32[] -inf", {NONE}},
        {"reduce_max(n)", "i64[] -9223372036854775808", {"n: i64[0]"}},
        {"reduce_min(n)", "u8[] 255", {"n: u8[0]"}},
        {"reduce_mean(n)", "i32[] 0", {"n: i32[0]"}},
        {"reduce_all(x > 0)", "bool[] 1", {NONE}},
        {"reduce_any(x > 0)", "bool[] 0", {NONE}},
        {"argmax(x)", "error: axis 0 is empty", {NONE}},
        {"argmax(x, 1)", "i64[0]", {NONE}},
        {"matmul(x, x, transpose_a=true)", "f32[2, 2] 0 0 0 0", {NONE}},
        {"softmax(x) + cumsum(x) + layer_norm(x)", "f32[0, 2]", {NONE}},
        {"conv2d(x, ones([1, 1, 0, 2]))", "f32[1, 1, 1, 2] 0 0", {"x: f32[1, 1, 1, 0]"}},
        {"max_pool(x, 2, 2)", "f32[0, 1, 1, 1]", {"x: f32[0, 2, 2, 1]"}},
        {"reshape(x, [shape(x)[0], -1])", "f32[0, 6]", {"x: f32[0, 2, 3]"}},
        {"reshape(x, [-1, 6])", "f32[0, 6]", {"x: f32[0, 2, 3]"}},
        {"concat([x, [[1, 2]], x], 0)", "f32[1, 2] 1 2", {NONE}},
        {"pad(x, [[1, 0], [0, 1]], constant_values=4)", "f32[1, 3] 4 4 4", {NONE}},
        {"split(x, [0, 4])[0]", "f32[0]", {ODD}},
        {"where(x > 0)", "i64[0, 2]", {NONE}},
        {"boolean_mask(r, r[0] > 5)", "f32[0, 3]", {ROWS}},
        {"top_k(r, 0)[0]", "f32[3, 0]", {ROWS}},
        {"tile(r, [0, 2])", "f32[0, 6]", {ROWS}},
        {"range(n, n)", "i32[0]", {"n: i32[] 3"}},
    };
    CHECK_EXPRESSIONS(cases);
}

static void slices_take_any_bounds(void **state) {
    static const expression_case cases[] = {
        {"strided_slice(x, n[:1], n[1:], n[1:])",
         "i32[1] 1",
         {"x: i32[3] 1 2 3", "n: i64[2] -9223372036854775808 9223372036854775807"}},
        {"strided_slice(x, n[1:], n[:1], n[:1])",
         "i32[1] 3",
         {"x: i32[3] 1 2 3", "n: i64[2] -9223372036854775808 9223372036854775807"}},
        {"max_pool(x, 2147483647, 2147483647, 'SAME')",
         "f32[1, 1, 1, 1] 4",
         {"x: f32[1, 2, 2, 1] 1 4 2 3"}},
        {"gradients(avg_pool(x, 2147483647, 1, 'SAME'), x)",
         "f32[1, 2, 2, 1] 1 1 1 1",
         {"x: f32[1, 2, 2, 1] 1 4 2 3"}},
    };
    CHECK_EXPRESSIONS(cases);
}

/* In f32, adding 1 to 2^24 changes nothing. The f16 sum would stop at 2048. */
static void long_sums_stay_accurate(void **state) {
    static const expression_case cases[] = {
        {"reduce_sum(fill([5000, 2], x), 0)", "f16[2] 5000 5000", {"x: f16[] 1"}},
        {"cumsum(fill([5000], x))[-1]", "f16[] 5000", {"x: f16[] 1"}},
        {"reduce_sum(fill([300000, 2], x), 0)", "f32[2] 30000 30000", {"x: f32[] 0.1"}},
        {"cumsum(fill([300000], x))[-1]", "f32[] 30000", {"x: f32[] 0.1"}},
        {"reduce_sum(fill([300000], x))", "f64[] 30000", {"x: f64[] 0.1"}},
    };
    static const expression_case longest[] = {
        {"reduce_sum(fill([33554432], x))", "f32[] 33554432", {"x: f32[] 1"}},
        {"reduce_sum(fill([33554432, 2], x), 0)", "f32[2] 33554432 33554432", {"x: f32[] 1"}},
        {"cumsum(fill([33554432], x))[-1]", "f32[] 33554432", {"x: f32[] 1"}},
    };
    CHECK_EXPRESSIONS(cases);
    if (full_run())
        CHECK_EXPRESSIONS(longest);
}

static void places_are_checked_when_they_are_known(void **state) {
#define GRID "x: f32[2, 3] 1 2 3 4 5 6"
    static const expression_case cases[] = {
        {"reverse_sequence(x, [4, 1], 1)",
         "error: index 3 is out of range for an axis of size 3",
         {GRID}},
        {"reverse_sequence(x, [1, -1], 1)", "error: out of range", {GRID}},
        {"reverse_sequence(x, [1, -9223372036854775808], 1)", "error: out of range", {GRID}},
        {"gather_elements(x, [[0, -3]])",
         "error: index -3 is out of range for an axis of size 2",
         {GRID}},
        {"tensor_scatter_nd_update(x, [[-1, 0]], [9])", "error: index -1 is out of range", {GRID}},
        {"crop_and_resize(x[None, ..., None], [[0, 0, 1, 1]], [1], [2, 2])",
         "error: index 1 is out of range for an axis of size 1",
         {GRID}},
        {"max_pool(x[None, ..., None], [2, 1], 1, [1, 1, 0, 0], dilations=3)",
         "error: would hold no cell of the image",
         {GRID}},
        {"resize(x, [2, 100000000])", "error: past the limit of 16777216 entries", {GRID}},
    };
    CHECK_EXPRESSIONS(cases);
}

static void resampling_and_suppression_have_edges(void **state) {
#define TWINS "b: f32[4, 4] 0 0 1 1 1 1 0 0 0 0 0 1 0 0 0 1"
    static const expression_case cases[] = {
        {"resize(range(7), [2], 'nearest', coordinates='asymmetric', rounding='round_prefer_ceil')",
         "i32[2] 0 4"},
        {"resize(range(14), [19], 'nearest', rounding='round_prefer_floor')[9]", "i32[] 6"},
        {"resize(range(18), [21], 'nearest', rounding='round_prefer_floor')[3::7]",
         "i32[3] 2 8 14"},
        {"argsort(x)", "i32[4] 1 3 2 0", {ODD}},
        {"argsort(x, direction='DESCENDING')", "i32[4] 0 2 3 1", {ODD}},
        {"searchsorted(range(20.0), x, 'right')", "i32[4] 20 0 20 0", {ODD}},
        {"searchsorted(x[:0], x)", "i32[4] 0 0 0 0", {ODD}},
        {"bitcast(transpose(bitcast(n, f32)), i32)",
         "i32[2, 2] -1 2139095041 1 -8388607",
         {"n: i32[2, 2] -1 1 2139095041 -8388607"}},
        {"resize(x, [4], 'bicubic')", "u8[4] 0 53 202 255", {"x: u8[2] 0 255"}},
        {"gradients(resize(x, [4], scales=x[:0], roi=x[:0]), x)", "f32[2] 2 2", {"x: f32[2] 1 3"}},
        {"crop_and_resize(ones([1, 2, 2, 1]), [x], [0], [1, 1], extrapolation_value=7)",
         "f32[1, 1, 1, 1] 7",
         {ODD}},
        {"non_max_suppression(b, [1, 1, 1, 1], 9)", "i32[3] 0 2 3", {TWINS}},
        {"non_max_suppression(b, [1, 2, 1, 1], 9, 1)", "i32[4] 1 0 2 3", {TWINS}},
        {"non_max_suppression(b, x, 9)", "i32[2] 2 3", {TWINS, ODD}},
        {"non_max_suppression(b, x, 9, 0.5, -1)", "i32[1] 2", {TWINS, ODD}},
        {"non_max_suppression(b, x, -1)", "i32[0]", {TWINS, ODD}},
        {"batched_non_max_suppression(b[None, :0], zeros([1, 2, 0]), 9)", "i64[0, 3]", {TWINS}},
        {"top_k(n, 2, largest=false)[0]", "i32[2] -2147483648 7", {LEAST}},
        {"top_k(x, 2, largest=false)[1]", "i32[2] 0 1", {ODD}},
        {"einsum('ij,jk', [b[:1, :0], b[:0, :2]])", "f32[1, 2] 0 0", {TWINS}},
        {"triu([x, x], 2)", "f32[2, 4] 0 0 inf -1 0 0 0 -1", {ODD}},
    };
    CHECK_EXPRESSIONS(cases);
}

/* Room for the coordinates of every element would be 24 MB. */
static void where_takes_memory_only_for_what_it_finds(void **state) {
    rn_session *session =
        session_for("input i: i32[2]\n"
                    "found = where(reshape(one_hot(i, 500000, dtype=bool), [100, 100, 100]))",
                    "disable=cuda memory_limit=12M");
    assert_gives(session, "i=[10203, 499999]", "found", "[[1, 2, 3], [99, 99, 99]]");
    assert_gives(session, "i=[-1, 7]", "found", "[[50, 0, 7]]");
    rn_session_free(session);
}

static void a_gpu_declines_suppression_with_a_reason(void **state) {
    rn_session *session = session_for("input x: f32[1, 4]\n"
                                      "with device('/gpu:0') {\n"
                                      "    kept = non_max_suppression(x, x[:, 0], 1)\n}",
                                      "sim_gpus=1 soft_placement=false");
    assert_int_not_equal(run_status(session, "x=[[0,0,1,1.0]]", "kept"), RN_OK);
    assert_contains(rn_error_message(), "runs only on the CPU");
    rn_session_free(session);
}

static void updates_give_the_new_value(void **state) {
    rn_session *session = session_for("var v = [1.0, 2.0]\n"
                                      "added = assign_add(v, [3, 4])\n"
                                      "lessened = assign_sub(v, 1)\n"
                                      "set = assign(v, 9)",
                                      "");
    assert_gives(session, "", "added", "[4, 6]");
    assert_gives(session, "", "lessened", "[3, 5]");
    assert_gives(session, "", "set", "[9, 9]");
    assert_gives(session, "", "v", "[9, 9]");
    rn_session_free(session);
}

static void a_scatter_combines_its_updates_in_order(void **state) {
    static const struct {
        rn_opcode combine;
        int32_t wanted[3];
    } cases[] = {{RN_EW_ADD, {6, 4, 16}},
                 {RN_EW_MUL, {8, 4, 140}},
                 {RN_EW_MAX, {4, 4, 7}},
                 {RN_EW_MIN, {2, 4, 4}},
                 {RN_EW_STORE, {2, 4, 5}}};
    const rn_operand operands[] = {{RN_I32, 3}, {RN_I32, 3}, {RN_I32, 3}, {RN_I32, 3}};
    int32_t updates[] = {7, 2, 5}, indices[] = {2, 0, -1}, start[] = {4, 4, 4}, result[3];
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_kernel_desc desc = {.family = RN_SCATTER,
                               .input_count = 3,
                               .output_count = 1,
                               .operands = operands,
                               .gather = {1, 1, 3, 1, {3}, 1, true}};
        desc.gather.combine = cases[i].combine;
        assert_ok(rn_reference_run(&desc, (void *[]){updates, indices, start, result}));
        assert_memory_equal(result, cases[i].wanted, sizeof result);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scatter_combines_its_updates_in_order),
        cmocka_unit_test(nan_passes_through),
        cmocka_unit_test(large_arguments_do_not_overflow),
        cmocka_unit_test(integers_wrap),
        cmocka_unit_test(casts_saturate_floats_and_wrap_integers),
        cmocka_unit_test(bad_data_is_an_error),
        cmocka_unit_test(empty_tensors_give_identities),
        cmocka_unit_test(slices_take_any_bounds),
        cmocka_unit_test(long_sums_stay_accurate),
        cmocka_unit_test(places_are_checked_when_they_are_known),
        cmocka_unit_test(resampling_and_suppression_have_edges),
        cmocka_unit_test(where_takes_memory_only_for_what_it_finds),
        cmocka_unit_test(a_gpu_declines_suppression_with_a_reason),
        cmocka_unit_test(updates_give_the_new_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
