/* Numbers to and from text, whatever the host's locale. */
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

/* Skips a sign, and says whether it was a minus. */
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

/* No double needs more digits than this to be rounded, given whether any later one is nonzero. */
enum { DECIDING_DIGITS = 770 };

/* Only the point depends on the locale, so strtod is given "15e2" for "1.5e3". */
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
    snprintf(digits + kept, sizeof digits - kept, "%de%" PRId64, inexact, exponent + shift - 1);
    double magnitude = strtod(digits, NULL);
    *out = negative ? -magnitude : magnitude;
    return true;
}

/* printf's point may be any string, such as ",". */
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
    for (int digits = 1;; digits++) {
        rn_label printed = rn_label_printf("%.*g", digits, number);
        if (digits == 17 || strtod(printed.text, NULL) == number)
            return with_plain_point(&printed);
    }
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
