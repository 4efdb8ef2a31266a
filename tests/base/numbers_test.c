/* Single numbers: reading and writing text, half precision, and casts. */
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tensor/dtype.h"
#include "tensor/half.h"
#include "tests/support/check.h"

static double parsed(const char *text) {
    double number = -1;
    if (!rn_parse_number(text, strlen(text), &number))
        fail_test("refused %s", text);
    return number;
}

static void check_text(void) {
    static const char *const refused[] = {"",      "-",  ".",  "1e",  "1e+", "1,5",
                                          "1.2.3", " 1", "1 ", "0x1", "e5"};
    for (size_t i = 0; i < RN_COUNT(refused); i++)
        assert_false(rn_parse_number(refused[i], strlen(refused[i]), &(double){0}));
    assert_true(parsed("-1.5e3") == -1500 && parsed("+.25") == 0.25 && parsed("007.") == 7);
    assert_true(parsed("0.000") == 0 && parsed("1e-99999999999999999999") == 0 &&
                isinf(parsed("1e999")));
    assert_string_equal(rn_number_label(0.1).text, "0.1");
    assert_string_equal(rn_number_label(-2.5e-7).text, "-2.5e-07");
    assert_string_equal(rn_number_label(300).text, "300");
    assert_string_equal(rn_bytes_label(1536).text, "1.5 KiB");
    uint64_t seed = 1;
    for (int i = 0; i < 2000; i++) {
        double number = ldexp(random_real(&seed, -1, 1), (int)random_between(&seed, -1070, 1020));
        assert_true(parsed(rn_number_label(number).text) == number);
        /* These lie on both sides of the fast path's limits, of 15 digits and of 1e22. */
        long long digits = (long long)(random_bits(&seed) >> random_between(&seed, 6, 24));
        rn_label text = rn_label_printf("%llde%d", digits, (int)random_between(&seed, -25, 25));
        assert_true(parsed(text.text) == strtod(text.text, NULL));
    }
}

static void numbers_survive_text(void **state) {
    (void)state;
    check_text();
    /* 2^53 + 1 is a tie, which a digit a thousand places on breaks. */
    char tie[1100] = "9007199254740993.";
    memset(tie + strlen(tie), '0', 1000);
    assert_true(parsed(tie) == 0x1p53);
    tie[strlen(tie)] = '1';
    assert_true(parsed(tie) == 0x1p53 + 2);
    uint64_t whole;
    assert_true(rn_parse_unsigned("18446744073709551615", 20, &whole) && whole == UINT64_MAX);
    assert_false(rn_parse_unsigned("18446744073709551616", 20, &whole));
}

static void a_decimal_comma_locale_changes_nothing(void **state) {
    (void)state;
    if (!setlocale(LC_ALL, "de_DE.UTF-8"))
        skip_because("the locale de_DE.UTF-8 is not installed");
    check_text();
    setlocale(LC_ALL, "C");
}

static double rounded_to(rn_dtype dtype, double value) {
    return rn_scalar_cast((rn_scalar){.f = value}, RN_F64, dtype).f;
}

/* Every value is kept, a midpoint goes to the even neighbour, and a hair off it to the nearer. */
static void check_rounding(rn_dtype dtype, uint16_t infinity) {
    for (uint16_t bits = 0; bits + 1 < infinity; bits++) {
        uint16_t pair[] = {bits, (uint16_t)(bits + 1)};
        double low = rn_scalar_load(dtype, pair, 0).f, high = rn_scalar_load(dtype, pair, 1).f;
        double middle = (low + high) / 2;
        require(low < high && rounded_to(dtype, low) == low && rounded_to(dtype, -high) == -high);
        require(rounded_to(dtype, middle) == (bits % 2 ? high : low));
        require(rounded_to(dtype, nextafter(middle, 0)) == low);
        require(rounded_to(dtype, nextafter(middle, INFINITY)) == high);
    }
    require(isnan(rounded_to(dtype, NAN)) && rounded_to(dtype, -1e300) == -INFINITY);
}

static void halves_round_once_to_nearest_even(void **state) {
    (void)state;
    check_rounding(RN_F16, 0x7c00);
    check_rounding(RN_BF16, 0x7f80);
    assert_true(rn_f16_to_f32(0x3c00) == 1 && rn_f16_to_f32(1) == 0x1p-24F &&
                rn_bf16_to_f32(0xc000) == -2);
    assert_true(rounded_to(RN_F16, 65519.9) == 65504 && isinf(rounded_to(RN_F16, 65520)));
}

static void casts_follow_the_one_rule(void **state) {
    (void)state;
    static const struct {
        rn_scalar value;
        rn_dtype from, to;
        const char *result;
        bool fits;
    } cases[] = {
        {{.f = NAN}, RN_F32, RN_I32, "0", false},
        {{.f = 3e9}, RN_F32, RN_I32, "2147483647", false},
        {{.f = -INFINITY}, RN_F64, RN_I64, "-9223372036854775808", false},
        {{.f = 0x1p63}, RN_F64, RN_I64, "9223372036854775807", false},
        {{.f = 0x1p63}, RN_F64, RN_U64, "9223372036854775808", true},
        {{.f = 0x1p64}, RN_F64, RN_U64, "18446744073709551615", false},
        {{.f = -1.9}, RN_F64, RN_I8, "-1", false},
        {{.f = -1}, RN_F64, RN_U8, "0", false},
        {{.f = 255}, RN_F64, RN_U8, "255", true},
        {{.i = 300}, RN_I32, RN_U8, "44", false},
        {{.i = -1}, RN_I32, RN_U64, "18446744073709551615", false},
        {{.i = -128}, RN_I64, RN_I8, "-128", true},
        {{.i = 256}, RN_I32, RN_BOOL, "1", false},
        {{.f = NAN}, RN_F32, RN_BOOL, "1", false},
        /* By way of a double this would be a tie, and go down to 2^60. */
        {{.i = (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1},
         RN_I64,
         RN_F32,
         "1.1529216420458004e+18",
         true},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_scalar result = rn_scalar_cast(cases[i].value, cases[i].from, cases[i].to);
        assert_string_equal(rn_scalar_label(result, cases[i].to).text, cases[i].result);
        assert_int_equal(rn_scalar_fits(cases[i].value, cases[i].from, cases[i].to), cases[i].fits);
    }
}

/* The wanted digits are those that NumPy prints, or for bf16 the fewest within half a step. */
static void shortest_decimals_depend_on_the_dtype(void **state) {
    static const struct {
        rn_dtype dtype;
        double number, shortest;
    } cases[] = {
        {RN_F32, 0.1F, 0.1},         {RN_F32, 1.0F / 3, 0.33333334},
        {RN_F32, 0x1p-149, 1e-45},   {RN_F32, 0x1.fffffep127, 3.4028235e38},
        {RN_F16, 65504, 65500},      {RN_F16, 0x1p-24, 6e-8},
        {RN_F16, 0x1.998p-4, 0.1},   {RN_BF16, 0x1.92p1, 3.14},
        {RN_F64, 0x1p-1074, 5e-324}, {RN_F64, 0.1 + 0.2, 0.30000000000000004},
    };
    for (size_t i = 0; i < RN_COUNT(cases); i++)
        assert_true(parsed(rn_shortest_decimal(cases[i].number, cases[i].dtype).text) ==
                    cases[i].shortest);
    assert_string_equal(rn_number_label(1e15).text, "1e+15");
    assert_string_equal(rn_number_label(0x1p-1074).text, "5e-324");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_survive_text),
        cmocka_unit_test(shortest_decimals_depend_on_the_dtype),
        cmocka_unit_test(a_decimal_comma_locale_changes_nothing),
        cmocka_unit_test(halves_round_once_to_nearest_even),
        cmocka_unit_test(casts_follow_the_one_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
