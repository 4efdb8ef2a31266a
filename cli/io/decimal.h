/* Laying out a number's shortest decimal as Python and NumPy do. */
#ifndef CLI_IO_DECIMAL_H
#define CLI_IO_DECIMAL_H

#include "cli/io/tensors.h"

/* A finite number in scientific notation: d.ddd times ten to the power of `exponent`. */
typedef struct cli_decimal {
    bool negative;
    char digits[20]; /* at least one digit, with no trailing zeros */
    int exponent;
} cli_decimal;

/* Rounds to `count` significant digits, from 1 to 17. */
cli_decimal cli_decimal_round(double number, int count);
cli_decimal cli_decimal_shortest(double number, rn_dtype dtype);
/* Formats without an exponent, such as "120." or "0.05". */
rn_label cli_decimal_positional(const cli_decimal *decimal);
/* Returns "nan", "inf" or "-inf". */
const char *cli_nonfinite_name(double number);

/* Formats a lone number as Python does: "3", "1.0" or "1e-05". A bool is "0" or "1". */
rn_label cli_scalar_label(cli_scalar scalar, rn_dtype dtype);

#endif
