/* Special functions that runnel has no op for, as formulas that are computed in f64. */
#include "formats/graphdef/table.h"

#define PI "3.141592653589793"
#define HALF_ROOT_OF_PI "0.886226925452758"

/* Lanczos' series with g = 7: sets s to its sum at z, and d to its derivative. Where r is true, x
 * is under a half and is reflected, and a is then its angle. */
static void sum_lanczos(rn_tf_call *c) {
    static const double terms[] = {
        676.5203681218851,  -1259.1392167224028,  771.32342877765313,    -176.61502916214059,
        12.507343278686905, -0.13857109526572012, 9.9843695780195716e-6, 1.5056327351493116e-7};
    rn_tf_do(c, "x = as(x0, f64); r = x < 0.5; z = where(r, -x, x - 1);"
                "t = z + 7.5; s = 0.99999999999980993; d = 0; a = (x - round(x)) * " PI);
    for (size_t k = 0; k < RN_COUNT(terms); k++) {
        rn_tf_let(c, "p", RN_REAL(terms[k]));
        rn_tf_let(c, "k", RN_INT((int64_t)k + 1));
        rn_tf_do(c, "w = z + k; q = p / w; s = s + q; d = d - q / w");
    }
}

void rn_tf_build_lgamma(rn_tf_call *c) {
    sum_lanczos(c);
    rn_tf_do(c, "y = (z + 0.5) * log(t) - t + log(s * 2.5066282746310002);"
                "y = where(r, log(" PI " / abs(sin(a))) - y, y)");
    rn_tf_evaluate(c, "as(where(is_inf(x), abs(x), y), x0)");
}

/* At a pole, a / a is NaN. */
void rn_tf_build_digamma(rn_tf_call *c) {
    sum_lanczos(c);
    rn_tf_do(c, "y = log(t) - 7 / t + d / s; y = where(r, y - " PI " / tan(a), y)");
    rn_tf_evaluate(c, "as(where(r & (a == 0), a / a, y), x0)");
}

/* Sets y so that erfc(y) is q, which is from 0 to 1: Winitzki's estimate, and then Newton's steps
 * on the logarithm. */
static void invert_erfc(rn_tf_call *c) {
    rn_tf_do(c, "l = log(q * (2 - q)); a = l * 0.5 + 4.33074675;"
                "y = sqrt(sqrt(square(a) - l / 0.147) - a)");
    for (int step = 0; step < 3; step++)
        rn_tf_do(c, "e = erfc(y); y = y + log(e / q) * e * exp(square(y)) * " HALF_ROOT_OF_PI);
    rn_tf_do(c, "y = where(q == 0, 1 / q, y)");
}

/* Near 0, 1 - x would lose x's digits, and the function is a line. */
void rn_tf_build_erfinv(rn_tf_call *c) {
    rn_tf_do(c, "x = as(x0, f64); q = 1 - abs(x)");
    invert_erfc(c);
    rn_tf_evaluate(c, "as(where(abs(x) < 1e-6, x * " HALF_ROOT_OF_PI ", sign(x) * y), x0)");
}

void rn_tf_build_ndtri(rn_tf_call *c) {
    rn_tf_do(c, "x = as(x0, f64); q = minimum(x, 1 - x) * 2");
    invert_erfc(c);
    rn_tf_evaluate(c, "as(sign(x - 0.5) * y * 1.4142135623730951, x0)");
}
