/* Numbers as decimal text, with the fewest digits that tell them apart in their dtype. */
#ifndef CLI_IO_DECIMAL_H
#define CLI_IO_DECIMAL_H

#include "cli/io/tensors.h"

/* A finite number: the point follows the first digit, and is then moved by the exponent. */
typedef struct cli_decimal {
    bool negative;
    char digits[20]; /* at least one; only zero ends with '0' */
    int exponent;
} cli_decimal;

/* Rounded to `count` digits, from 1 to 17. */
cli_decimal cli_decimal_round(double number, int count);
cli_decimal cli_decimal_shortest(double number, rn_dtype dtype);
/* "120." or "0.05" */
rn_label cli_decimal_positional(const cli_decimal *decimal);
/* "nan", "inf" or "-inf" */
const char *cli_nonfinite_name(double number);

/* As Python prints a lone number: "3", "1.0", "1e-05". A bool is "0" or "1". */
rn_label cli_scalar_label(cli_scalar scalar, rn_dtype dtype);

#endif
