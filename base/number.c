/* Parsing and printing numbers, independently of the host program's locale. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool rn_parse_unsigned(const char *chars, size_t length, uint64_t *out) {
    uint64_t number = 0;
    for (size_t i = 0; i < length; i++) {
        uint64_t digit = (uint64_t)(chars[i] - '0');
        if (!is_digit(chars[i]) || number > (UINT64_MAX - digit) / 10)
            return false;
        number = number * 10 + digit;
    }
    *out = number;
    return length > 0;
}

/* Skips a sign, and returns whether it was a minus. */
static bool read_sign(const char **at, const char *end) {
    return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

static bool read_exponent(const char *at, const char *end, int64_t *out) {
    bool negative = read_sign(&at, end);
    if (at == end)
        return false;
    int64_t exponent = 0;
    for (; at < end && is_digit(*at); at++)
        exponent = RN_MIN(exponent * 10 + (*at - '0'), INT64_C(1) << 50);
    *out = negative ? -exponent : exponent;
    return at == end;
}

/* This many digits decide how any decimal rounds to a double, provided that one more digit records
 * whether the rest are all zero. */
enum { DECIDING_DIGITS = 770 };

/* Clinger's fast path: a double holds up to 15 digits and the powers of ten up to 22 exactly, so
 * one product or quotient of the two is correctly rounded. */
static bool scale_exactly(const char *digits, size_t count, int64_t exponent, double *out) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    uint64_t power = (uint64_t)llabs(exponent);
    if (count > DBL_DIG || power >= RN_COUNT(powers) || FLT_EVAL_METHOD == 2)
        return false;
    int64_t whole = 0;
    for (size_t i = 0; i < count; i++)
        whole = whole * 10 + (digits[i] - '0');
    *out = exponent < 0 ? (double)whole / powers[power] : (double)whole * powers[power];
    return true;
}

/* Only the decimal point depends on the locale, so strtod is given "15e2" in place of "1.5e3". */
bool rn_parse_number(const char *chars, size_t length, double *out) {
    const char *at = chars, *end = chars + length;
    bool negative = read_sign(&at, end), any_digit = false, after_point = false, inexact = false;
    char digits[DECIDING_DIGITS + 32];
    size_t kept = 0;
    int64_t shift = 0, exponent = 0;
    for (; at < end && (is_digit(*at) || (*at == '.' && !after_point)); at++) {
        if (*at == '.') {
            after_point = true;
            continue;
        }
        any_digit = true;
        shift += (kept == DECIDING_DIGITS) - after_point;
        if (kept == DECIDING_DIGITS)
            inexact |= *at != '0';
        else if (kept || *at != '0')
            digits[kept++] = *at;
    }
    if (!any_digit)
        return false;
    if (at < end && ((*at != 'e' && *at != 'E') || !read_exponent(at + 1, end, &exponent)))
        return false;
    double magnitude;
    if (!scale_exactly(digits, kept, exponent + shift, &magnitude)) {
        snprintf(digits + kept, sizeof digits - kept, "%de%" PRId64, inexact, exponent + shift - 1);
        magnitude = strtod(digits, NULL);
    }
    *out = negative ? -magnitude : magnitude;
    return true;
}

static const struct {
    int significand_bits;
    int min_exponent; /* of a normal number, as frexp counts it */
    int safe_digits;  /* a decimal of this length survives a round trip through the dtype */
} float_formats[] = {
    [RN_F16] = {11, -13, 3},
    [RN_BF16] = {8, -125, 2},
    [RN_F32] = {24, -125, 6},
    [RN_F64] = {53, -1021, 15},
};

static int binary_exponent(double number) {
    int exponent;
    frexp(number, &exponent);
    return exponent;
}

double rn_round_to_dtype(double number, rn_dtype dtype) {
    if (dtype == RN_F64 || !isfinite(number))
        return number;
    int last_bit = RN_MAX(binary_exponent(number), float_formats[dtype].min_exponent) -
                   float_formats[dtype].significand_bits;
    return ldexp(nearbyint(ldexp(number, -last_bit)), last_bit);
}

/* Some readers of f32 round once and others go through f64, which differs on rare numbers. */
static bool reads_back(const char *text, double number, rn_dtype dtype) {
    return rn_round_to_dtype(strtod(text, NULL), dtype) == number &&
           (dtype != RN_F32 || strtof(text, NULL) == (float)number);
}

/* If fewer than the safe digits would do, printing the safe digits only adds zeros to them, so the
 * search can start there. That does not hold for a subnormal number. */
rn_decimal rn_shortest_decimal(double number, rn_dtype dtype) {
    bool is_normal = binary_exponent(number) >= float_formats[dtype].min_exponent;
    rn_decimal decimal = {.digits = is_normal ? float_formats[dtype].safe_digits : 1};
    for (;; decimal.digits++) {
        snprintf(decimal.text, sizeof decimal.text, "%.*e", decimal.digits - 1, number);
        if (decimal.digits >= DBL_DECIMAL_DIG || reads_back(decimal.text, number, dtype))
            return decimal;
    }
}

/* printf writes the locale's decimal point, which may be any string. This replaces it by ".". */
static rn_label with_plain_point(const rn_label *printed) {
    const char *point = printed->text + strspn(printed->text, "+-0123456789e");
    if (!*point)
        return *printed;
    return rn_label_printf("%.*s.%s", (int)(point - printed->text), printed->text,
                           point + strcspn(point, "0123456789"));
}

rn_label rn_number_label(double number) {
    if (isnan(number))
        return (rn_label){"nan"};
    if (isinf(number))
        return rn_label_printf(number < 0 ? "-inf" : "inf");
    if (fabs(number) < 1e15 && number == floor(number))
        return rn_label_printf("%.0f", number);
    int digits = rn_shortest_decimal(number, RN_F64).digits;
    rn_label printed = rn_label_printf("%.*g", digits, number);
    return with_plain_point(&printed);
}

rn_label rn_seconds_label(double seconds) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    size_t unit = 0;
    for (; seconds < 1 && unit + 1 < RN_COUNT(units); unit++)
        seconds *= 1000;
    double scale = seconds < 10 ? 100 : seconds < 100 ? 10 : 1;
    return rn_label_printf("%s %s", rn_number_label(round(seconds * scale) / scale).text,
                           units[unit]);
}

rn_label rn_bytes_label(uint64_t bytes) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    if (bytes < 1024)
        return rn_label_printf("%" PRIu64 " byte%s", bytes, bytes == 1 ? "" : "s");
    double amount = (double)bytes / 1024;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    return rn_label_printf("%s %s", rn_number_label(round(amount * 10) / 10).text, units[unit]);
}
