/* Laying out a number's shortest decimal as Python and NumPy do. */
#include "cli/io/decimal.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Parses what "%e" prints. */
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
    return from_scientific(rn_label_printf("%.*e", count - 1, number).text);
}

cli_decimal cli_decimal_shortest(double number, rn_dtype dtype) {
    return from_scientific(rn_shortest_decimal(number, dtype).text);
}

rn_label cli_decimal_positional(const cli_decimal *decimal) {
    rn_label label = {"-"};
    size_t used = decimal->negative;
    int count = (int)strlen(decimal->digits), last = RN_MIN(decimal->exponent - count + 1, 0);
    for (int place = RN_MAX(decimal->exponent, 0); place >= last && used + 2 < sizeof label.text;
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

static rn_label float_label(double number, rn_dtype dtype) {
    if (!isfinite(number))
        return rn_label_printf("%s", cli_nonfinite_name(number));
    cli_decimal decimal = cli_decimal_shortest(number, dtype);
    if (number != 0 && (fabs(number) < 1e-4 || fabs(number) >= 1e16))
        return rn_label_printf("%s%c%s%se%+03d", decimal.negative ? "-" : "", decimal.digits[0],
                               decimal.digits[1] ? "." : "", decimal.digits + 1, decimal.exponent);
    rn_label label = cli_decimal_positional(&decimal);
    if (label.text[strlen(label.text) - 1] == '.')
        rn_label_append(&label, "0");
    return label;
}

rn_label cli_scalar_label(cli_scalar scalar, rn_dtype dtype) {
    if (cli_is_float(dtype))
        return float_label(scalar.f, dtype);
    if (cli_is_signed(dtype))
        return rn_label_printf("%" PRId64, scalar.i);
    return rn_label_printf("%" PRIu64, scalar.u);
}
