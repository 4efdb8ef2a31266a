/* The self-test notices a wrong answer. */
#include <math.h>

#include "cli/commands/selftest/cases.h"
#include "tests/support/check.h"

static rn_label difference(rn_dtype dtype, void *got, int64_t got_count, void *wanted) {
    rn_tensor *a, *b;
    rn_label label;
    assert_ok(rn_tensor_wrap(dtype, 1, &got_count, got, &a));
    assert_ok(rn_tensor_wrap(dtype, 1, (int64_t[]){2}, wanted, &b));
    assert_int_equal(selftest_compare(a, b, 0, &label), CLI_DONE);
    rn_tensor_free(a);
    rn_tensor_free(b);
    return label;
}

static void floats_agree_only_within_rounding(void **state) {
    static const struct {
        float got, wanted;
        bool agree;
    } cases[] = {{1.000001F, 1, true}, {NAN, NAN, true},     {INFINITY, INFINITY, true},
                 {1.0001F, 1, false},  {NAN, 1, false},      {1, NAN, false},
                 {1, INFINITY, false}, {INFINITY, 1, false}, {-INFINITY, INFINITY, false}};
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_label label =
            difference(RN_F32, (float[]){2, cases[i].got}, 2, (float[]){2, cases[i].wanted});
        if (cases[i].agree)
            assert_string_equal(label.text, "");
        else
            assert_contains(label.text, "element 1 is");
    }
}

static void integers_and_shapes_must_be_equal(void **state) {
    int64_t wanted[] = {-1, INT64_MAX};
    assert_string_equal(difference(RN_I64, wanted, 2, wanted).text, "");
    assert_contains(difference(RN_I64, (int64_t[]){-1, INT64_MAX - 1}, 2, wanted).text,
                    "element 1 is 9223372036854775806");
    assert_contains(difference(RN_I64, wanted, 1, wanted).text, "i64[1], not i64[2]");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(floats_agree_only_within_rounding),
                                       cmocka_unit_test(integers_and_shapes_must_be_equal)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
