/* The arithmetic of resizing one axis. */
#include "ops/definitions/sampling.h"

#include <math.h>

bool rn_sampling_is_identity(const rn_sampling *s) {
    if (s->coordinates == RN_CROP && (s->region[0] != 0 || s->region[1] != 1))
        return false;
    return s->input == s->output && s->scale == 1;
}

/* The last bit can decide which of two cells is nearest, and whether a cell is outside. So each
 * step of computing a position is rounded to f32, as it is in TensorFlow and ONNX Runtime. */
static double rounded(double x) {
    return (double)(float)x;
}

/* Computes x * numerator / denominator, in TensorFlow's order or in ONNX Runtime's. */
static double stretched(const rn_sampling *s, double x, double numerator, double denominator) {
    if (s->rounding == RN_AS_TENSORFLOW)
        return rounded(x * rounded(numerator / denominator));
    return rounded(rounded(x * numerator) / denominator);
}

static double unscaled(const rn_sampling *s, double x) {
    bool is_by_sizes = s->scale == (double)s->output / (double)s->input;
    if (s->rounding == RN_AS_TENSORFLOW && is_by_sizes)
        return stretched(s, x, (double)s->input, (double)s->output);
    return rounded(x / rounded(s->scale));
}

static double position_in_region(const rn_sampling *s, double cell) {
    double last = (double)(s->input - 1), width = rounded(s->region[1] - s->region[0]);
    if (s->output == 1)
        return (s->region[0] + s->region[1]) / 2 * last;
    double offset = stretched(s, rounded(cell * width), last, (double)(s->output - 1));
    return rounded(rounded(s->region[0] * last) + offset);
}

/* Gives an output cell's position in the input, whose cells have their centres at the integers. */
static double position(const rn_sampling *s, int64_t cell) {
    double x = (double)cell, input = (double)s->input, output = (double)s->output;
    double centred = unscaled(s, x + 0.5) - 0.5;
    switch (s->coordinates) {
    case RN_ASYMMETRIC:
        return unscaled(s, x);
    case RN_ALIGN_CORNERS:
        return s->output == 1 ? 0 : stretched(s, x, input - 1, output - 1);
    case RN_PYTORCH_HALF_PIXEL:
        return s->output == 1 ? 0 : centred;
    case RN_HALF_PIXEL_SYMMETRIC:
        return rounded(centred + (input - output / s->scale) / 2);
    case RN_HALF_PIXEL_FOR_NN:
        return centred + 0.5;
    case RN_CROP:
        return position_in_region(s, x);
    default:
        return centred;
    }
}

bool rn_sampling_is_outside(const rn_sampling *s, int64_t cell) {
    if (s->coordinates != RN_CROP)
        return false;
    double x = position(s, cell);
    return !(x >= 0 && x <= (double)(s->input - 1));
}

static double nearest(const rn_sampling *s, double x) {
    rn_rounding rounding = s->rounding;
    if (rounding == RN_AS_TENSORFLOW)
        rounding = s->coordinates == RN_ASYMMETRIC ? RN_DOWN : RN_HALVES_UP;
    if (rounding == RN_HALVES_DOWN)
        return ceil(x - 0.5);
    if (rounding == RN_HALVES_UP)
        return floor(x + 0.5);
    return rounding == RN_DOWN ? floor(x) : ceil(x);
}

/* With antialiasing, the filter widens by the factor by which the axis shrinks. */
static double filter_scale(const rn_sampling *s) {
    return s->antialias ? fmin(s->scale, 1) : 1;
}

/* Gives the number of taps on each side of a position. */
static int64_t filter_radius(const rn_sampling *s) {
    return (int64_t)ceil((s->method == RN_CUBIC_BLEND ? 2 : 1) / filter_scale(s));
}

int64_t rn_sampling_taps(const rn_sampling *s) {
    return s->method == RN_NEAREST ? 1 : 2 * filter_radius(s);
}

/* The interpolation filter: a triangle for bilinear, or Keys's cubic for bicubic. */
static double filter(const rn_sampling *s, double distance) {
    double d = fabs(distance) * filter_scale(s), a = s->cubic_coefficient;
    if (s->method == RN_LINEAR_BLEND)
        return fmax(1 - d, 0);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

int64_t rn_sampling_tap(const rn_sampling *s, int64_t cell, int64_t tap, double *out_weight) {
    double x = rn_sampling_is_outside(s, cell) ? 0 : position(s, cell);
    bool is_blend = s->method != RN_NEAREST;
    double source = is_blend ? floor(x) + (double)(tap + 1 - filter_radius(s)) : nearest(s, x);
    double inside = fmin(fmax(source, 0), (double)(s->input - 1));
    if (!is_blend)
        *out_weight = 1;
    else
        *out_weight = s->exclude_outside && source != inside ? 0 : filter(s, source - x);
    return (int64_t)inside;
}
