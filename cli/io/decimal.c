/* Numbers as decimal text, with the fewest digits that tell them apart in their dtype. */
#include "cli/io/decimal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DIGITS = 17 };

static const struct {
    int bits;           /* of the significand */
    int least_exponent; /* of a normal number, as frexp counts it */
    int safe_digits;    /* a decimal this long survives a trip through the dtype */
} formats[] = {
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

double cli_round_to_dtype(double number, rn_dtype dtype) {
    if (!isfinite(number))
        return number;
    int exponent = binary_exponent(number);
    int unit = CLI_MAX(exponent, formats[dtype].least_exponent) - formats[dtype].bits;
    return ldexp(nearbyint(ldexp(number, -unit)), unit);
}

/* From what "%e" prints. */
static cli_decimal from_scientific(const char *text) {
    cli_decimal decimal = {.negative = *text == '-'};
    size_t count = 0;
    for (text += decimal.negative; *text != 'e'; text++)
        if (*text != '.')
            decimal.digits[count++] = *text;
    while (count > 1 && decimal.digits[count - 1] == '0')
        decimal.digits[--count] = '\0';
    decimal.exponent = (int)strtol(text + 1, NULL, 10);
    return decimal;
}

cli_decimal cli_decimal_round(double number, int count) {
    return from_scientific(cli_label_printf("%.*e", count - 1, number).text);
}

static bool reads_back(const char *text, double number, rn_dtype dtype) {
    /* Readers of f32 round once or twice, which on rare numbers differs. */
    return cli_round_to_dtype(strtod(text, NULL), dtype) == number &&
           (dtype != RN_F32 || strtof(text, NULL) == (float)number);
}

cli_decimal cli_decimal_shortest(double number, rn_dtype dtype) {
    bool normal = binary_exponent(number) >= formats[dtype].least_exponent;
    for (int count = normal ? formats[dtype].safe_digits : 1; count < MOST_DIGITS; count++) {
        cli_label text = cli_label_printf("%.*e", count - 1, number);
        if (reads_back(text.text, number, dtype))
            return from_scientific(text.text);
    }
    return cli_decimal_round(number, MOST_DIGITS);
}

cli_label cli_decimal_positional(const cli_decimal *decimal) {
    cli_label label = {"-"};
    size_t used = decimal->negative;
    int count = (int)strlen(decimal->digits), last = CLI_MIN(decimal->exponent - count + 1, 0);
    for (int place = CLI_MAX(decimal->exponent, 0); place >= last && used + 2 < sizeof label.text;
         place--) {
        int index = decimal->exponent - place;
        label.text[used++] = (char)(index >= 0 && index < count ? decimal->digits[index] : '0');
        if (place == 0)
            label.text[used++] = '.';
    }
    return label;
}

const char *cli_nonfinite_name(double number) {
    if (isnan(number))
        return "nan";
    return number < 0 ? "-inf" : "inf";
}

static cli_label float_label(double number, rn_dtype dtype) {
    if (!isfinite(number))
        return cli_label_printf("%s", cli_nonfinite_name(number));
    cli_decimal decimal = cli_decimal_shortest(number, dtype);
    if (number != 0 && (fabs(number) < 1e-4 || fabs(number) >= 1e16))
        return cli_label_printf("%s%c%s%se%+03d", decimal.negative ? "-" : "", decimal.digits[0],
                                decimal.digits[1] ? "." : "", decimal.digits + 1, decimal.exponent);
    cli_label label = cli_decimal_positional(&decimal);
    if (label.text[strlen(label.text) - 1] == '.')
        cli_label_append(&label, "0");
    return label;
}

cli_label cli_scalar_label(cli_scalar scalar, rn_dtype dtype) {
    if (cli_is_float(dtype))
        return float_label(scalar.f, dtype);
    if (cli_is_signed(dtype))
        return cli_label_printf("%" PRId64, scalar.i);
    return cli_label_printf("%" PRIu64, scalar.u);
}
