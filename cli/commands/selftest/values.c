/* Makes the inputs of the self-test's cases, and compares their results. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/commands/selftest/cases.h"
#include "cli/io/tensors.h"

/* Returns a number in [0, 1), from Knuth's MMIX linear congruential generator. */
static double next_fraction(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(*state >> 11) * 0x1p-53;
}

static cli_scalar real_value(char letter, size_t index, double fraction) {
    static const double edges[] = {-0.0, NAN, INFINITY, -INFINITY, 0.5, -2.5, 300, -300};
    if (letter == 's' && index % 3 == 1)
        return (cli_scalar){.f = edges[index / 3 % RN_COUNT(edges)]};
    if (letter == 'p' || letter == 'q')
        return (cli_scalar){.f = 0.25 + 2.5 * fraction};
    if (letter == 'i')
        return (cli_scalar){.f = floor(3 * fraction)};
    return (cli_scalar){.f = (letter == 'u' ? 0.95 : 3) * (2 * fraction - 1)};
}

static cli_scalar integer_value(rn_dtype dtype, char letter, size_t index, double fraction) {
    bool is_signed = cli_is_signed(dtype);
    if (dtype == RN_BOOL)
        return (cli_scalar){.u = fraction < 0.5};
    if (letter == 's' && index % 3 == 1) {
        uint64_t most = UINT64_MAX >> (64 - 8 * rn_dtype_size(dtype) + is_signed);
        return (cli_scalar){.u = index % 2 ? most : is_signed ? ~most : 0};
    }
    if (letter == 'p' || letter == 'q')
        return (cli_scalar){.i = 1 + (int64_t)(7 * fraction)};
    if (letter == 'i')
        return (cli_scalar){.i = (int64_t)(3 * fraction)};
    return (cli_scalar){.i = (int64_t)(19 * fraction) - (is_signed ? 9 : 0)};
}

cli_status selftest_make_input(const rn_value *input, uint64_t seed, rn_tensor **out) {
    int64_t dims[RN_MAX_RANK] = {0};
    for (int axis = 0; axis < rn_value_rank(input); axis++)
        dims[axis] = rn_value_dim(input, axis);
    rn_dtype dtype = rn_value_dtype(input);
    CLI_TRY(cli_check(rn_tensor_create(dtype, rn_value_rank(input), dims, out)));
    char letter = rn_value_name(input)[0];
    size_t count = rn_tensor_count(*out);
    cli_scalar *values = cli_alloc(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = cli_is_float(dtype) ? real_value(letter, i, next_fraction(&seed))
                                        : integer_value(dtype, letter, i, next_fraction(&seed));
    cli_status status = cli_tensor_write(*out, 0, count, values);
    rn_free(values);
    return status;
}

/* The rounding error of a sum depends on the size of its terms more than on the sum. So the bound
 * includes a fraction of the largest result. */
static rn_label compare_reals(const cli_scalar *got, const cli_scalar *wanted, size_t count,
                              double tolerance) {
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        if (isfinite(wanted[i].f))
            largest = fmax(largest, fabs(wanted[i].f));
    for (size_t i = 0; i < count; i++) {
        double a = got[i].f, b = wanted[i].f;
        bool near = isfinite(b) && fabs(a - b) <= tolerance * (fabs(b) + largest / 8);
        if (!near && a != b && !(isnan(a) && isnan(b)))
            return rn_label_printf("element %zu is %.17g, not %.17g", i, a, b);
    }
    return (rn_label){""};
}

static rn_label compare_integers(const cli_scalar *got, const cli_scalar *wanted, size_t count,
                                 bool is_signed) {
    for (size_t i = 0; i < count; i++) {
        if (got[i].u == wanted[i].u)
            continue;
        if (is_signed)
            return rn_label_printf("element %zu is %" PRId64 ", not %" PRId64, i, got[i].i,
                                   wanted[i].i);
        return rn_label_printf("element %zu is %" PRIu64 ", not %" PRIu64, i, got[i].u,
                               wanted[i].u);
    }
    return (rn_label){""};
}

cli_status selftest_compare(const rn_tensor *got, const rn_tensor *wanted, double tolerance,
                            rn_label *difference) {
    static const double tolerances[] = {
        [RN_F16] = 0x1p-8, [RN_BF16] = 0x1p-5, [RN_F32] = 1e-5, [RN_F64] = 1e-12};
    rn_label got_type = cli_tensor_type(got), wanted_type = cli_tensor_type(wanted);
    if (strcmp(got_type.text, wanted_type.text) != 0) {
        *difference = rn_label_printf("the result is %s, not %s", got_type.text, wanted_type.text);
        return CLI_DONE;
    }
    rn_dtype dtype = rn_tensor_dtype(wanted);
    size_t count = rn_tensor_count(wanted);
    cli_scalar *both = cli_alloc(2 * count, sizeof *both);
    cli_status status = cli_tensor_read(got, 0, count, both);
    if (!status)
        status = cli_tensor_read(wanted, 0, count, both + count);
    *difference = cli_is_float(dtype)
                      ? compare_reals(both, both + count, count, fmax(tolerance, tolerances[dtype]))
                      : compare_integers(both, both + count, count, cli_is_signed(dtype));
    rn_free(both);
    return status;
}
