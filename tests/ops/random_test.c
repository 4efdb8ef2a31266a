/* The random streams. The fixed numbers are from cuRAND 10.4's host generator for Philox4x32-10. */
#include <math.h>

#include "ops/reference.h"
#include "tests/ops/expression.h"

static void words_are_curands(void **state) {
    static const struct {
        uint64_t stream[2];
        uint32_t words[4];
    } cases[] = {
        {{0, 0}, {1713891541, 3781805453, 3159862348, 2600524760}},
        {{7, 4 * 65536 - 2}, {3816678696, 4063246302, 1747881627, 3415718931}},
        {{0x123456789abcdef0, (UINT64_C(1) << 52) + 6},
         {3404008420, 2542298477, 2393031469, 352091835}},
    };
    const rn_operand operands[] = {{RN_U64, 2}, {RN_U32, 4}};
    rn_kernel_desc desc = {.family = RN_RANDOM,
                           .input_count = 1,
                           .output_count = 1,
                           .operands = operands,
                           .distribution = RN_RANDOM_BITS};
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        uint32_t words[4];
        assert_ok(rn_reference_run(&desc, (void *[]){(void *)cases[i].stream, words}));
        assert_memory_equal(words, cases[i].words, sizeof words);
    }
}

/* Leaves the result of each run in `out`. */
static void run(const char *expression, rn_tensor **out, int runs) {
    rn_session *session = session_for(rn_label_printf("y = %s", expression).text, "");
    for (int i = 0; i < runs; i++)
        out[i] = fetched(session, "", "y");
    rn_session_free(session);
}

static void each_run_continues_the_stream(void **state) {
    static const char *const cases[][3] = {
        {"random_uniform([3], seed=7)", "f32[3] 0.954597116 0.75015223 0.114177361",
         "f32[3] 0.0856578648 0.495039791 0.171735391"},
        {"random_normal([3], seed=7)", "f32[3] -0.304847002 0.000291600649 1.06787252",
         "f32[3] 1.04533339 0.559921801 1.50953603"},
        {"random_normal([], 10, 2, seed=7)", "f32[] 9.390306", "f32[] 12.135745"},
        /* (4099963437 * 2^32 + 3221879260) % 1000, then the same of 490388034 and 367897730. */
        {"random_uniform([], 0, 1000, i64, seed=7)", "i64[] 612", "i64[] 794"},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_tensor *results[2];
        run(cases[i][0], results, 2);
        for (int j = 0; j < 2; j++) {
            check_result(cases[i][0], results[j], cases[i][1 + j]);
            rn_tensor_free(results[j]);
        }
    }
}

static void uniform_numbers_fill_their_range_and_stay_inside(void **state) {
    static const struct {
        const char *arguments;
        double low, high, mean;
    } cases[] = {
        {"dtype=f16", 0, 1, 0.5},         {"dtype=bf16", 0, 1, 0.498},
        {"dtype=f64", 0, 1, 0.5},         {"-2, 6", -2, 6, 2},
        {"1, 2, f16", 1, 2, 1.5},         {"16777216, 16777218", 16777216, 16777218, 16777216},
        {"-128, 127, i8", -128, 127, -1}, {"3, 6, u64", 3, 6, 4}};
    enum { COUNT = 40000 };
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_tensor *drawn;
        run(rn_label_printf("cast(random_uniform([%d], %s, seed=1), f64)", COUNT,
                            cases[i].arguments)
                .text,
            &drawn, 1);
        const double *numbers = drawn->data;
        double sum = 0, width = cases[i].high - cases[i].low;
        for (int j = 0; j < COUNT; j++) {
            require(numbers[j] >= cases[i].low && numbers[j] < cases[i].high);
            sum += numbers[j];
        }
        /* Four standard errors. */
        require(fabs(sum / COUNT - cases[i].mean) < 4 * width / sqrt(12.0 * COUNT));
        rn_tensor_free(drawn);
    }
}

static void classes_are_drawn_by_their_probabilities(void **state) {
    static const double probabilities[] = {0.2, 0, 0.7, 0, 0.1};
    rn_tensor *shares;
    run("reduce_mean(one_hot(random_categorical("
        "pad(log([[2.0, 0, 7, nan, 1]]) + 500, [0, 0, 0, 30], constant_values=-inf), 10000, seed=1"
        ")[0], 5, dtype=f64), 0)",
        &shares, 1);
    for (size_t i = 0; i < RN_COUNT(probabilities); i++) {
        double p = probabilities[i];
        /* Four standard errors. */
        require(fabs(((const double *)shares->data)[i] - p) <= 4 * sqrt(p * (1 - p) / 10000));
    }
    rn_tensor_free(shares);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_curands),
        cmocka_unit_test(each_run_continues_the_stream),
        cmocka_unit_test(uniform_numbers_fill_their_range_and_stay_inside),
        cmocka_unit_test(classes_are_drawn_by_their_probabilities),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
