/* The arithmetic of resizing one axis: a position for each output cell, and a filter around it. */
#include "ops/definitions/sampling.h"

#include <math.h>

bool rn_sampling_is_identity(const rn_sampling *s) {
    if (s->coordinates == RN_CROP && (s->region[0] != 0 || s->region[1] != 1))
        return false;
    bool blurs = s->method == RN_GAUSSIAN || s->method == RN_MITCHELL_CUBIC;
    return s->input == s->output && s->scale == 1 && s->translation == 0 && !blurs;
}

/* ---- Positions ---- */

/* The last bit can decide which of two cells is nearest, and whether a cell is outside. So each
 * step of computing a position is rounded to f32, as it is in TensorFlow and ONNX Runtime. */
typedef double step_rounding(double x);

static double to_f32(double x) {
    return (double)(float)x;
}

static double unrounded(double x) {
    return x;
}

/* Computes x * numerator / denominator, in TensorFlow's order or in ONNX Runtime's. */
static double stretched(const rn_sampling *s, step_rounding *rounded, double x, double numerator,
                        double denominator) {
    if (s->rounding == RN_AS_TENSORFLOW)
        return rounded(x * rounded(numerator / denominator));
    return rounded(rounded(x * numerator) / denominator);
}

static double unscaled(const rn_sampling *s, step_rounding *rounded, double x) {
    bool is_by_sizes = s->scale == (double)s->output / (double)s->input;
    if (s->rounding == RN_AS_TENSORFLOW && is_by_sizes)
        return stretched(s, rounded, x, (double)s->input, (double)s->output);
    return rounded(x / rounded(s->scale));
}

static double position_in_region(const rn_sampling *s, step_rounding *rounded, double cell) {
    double last = (double)(s->input - 1), width = rounded(s->region[1] - s->region[0]);
    if (s->output == 1)
        return (s->region[0] + s->region[1]) / 2 * last;
    double offset = stretched(s, rounded, rounded(cell * width), last, (double)(s->output - 1));
    return rounded(rounded(s->region[0] * last) + offset);
}

static double inverse_scale(const rn_sampling *s) {
    return to_f32(1 / to_f32(s->scale));
}

/* Gives an output cell's position in the input, whose cells have their centres at the integers. */
static double position(const rn_sampling *s, step_rounding *rounded, int64_t cell) {
    double x = (double)cell, input = (double)s->input, output = (double)s->output;
    double centred = unscaled(s, rounded, x + 0.5) - 0.5, step = inverse_scale(s);
    switch (s->coordinates) {
    case RN_ASYMMETRIC:
        return unscaled(s, rounded, x);
    case RN_ALIGN_CORNERS:
        return s->output == 1 ? 0 : stretched(s, rounded, x, input - 1, output - 1);
    case RN_PYTORCH_HALF_PIXEL:
        return s->output == 1 ? 0 : centred;
    case RN_HALF_PIXEL_SYMMETRIC:
        return rounded(centred + (input - output / s->scale) / 2);
    case RN_HALF_PIXEL_FOR_NN:
        return centred + 0.5;
    case RN_CROP:
        return position_in_region(s, rounded, x);
    case RN_TRANSLATED:
        return rounded(rounded((x + 0.5) * step) - rounded(s->translation * step)) - 0.5;
    default:
        return centred;
    }
}

bool rn_sampling_is_outside(const rn_sampling *s, int64_t cell) {
    if (s->coordinates != RN_CROP && s->coordinates != RN_TRANSLATED)
        return false;
    double x = position(s, to_f32, cell), margin = s->coordinates == RN_CROP ? 0 : 0.5;
    return !(x >= -margin && x <= (double)(s->input - 1) + margin);
}

/* ---- The nearest cell ---- */

/* ONNX says where a position halfway between two cells goes, and f32 steps can land just beside
 * that point. The few steps in f64 stay within 32 units in the last place of it. */
static double with_exact_tie(const rn_sampling *s, int64_t cell, double x) {
    double exact = position(s, unrounded, cell), tie = floor(exact) + 0.5;
    return fabs(exact - tie) <= 0x1p-48 * (fabs(tie) + 1) ? tie : x;
}

static double nearest(const rn_sampling *s, int64_t cell, double x) {
    if (s->rounding == RN_AS_TENSORFLOW)
        return floor(s->coordinates == RN_ASYMMETRIC ? x : x + 0.5);
    if (s->rounding == RN_HALVES_DOWN)
        return ceil(with_exact_tie(s, cell, x) - 0.5);
    if (s->rounding == RN_HALVES_UP)
        return floor(with_exact_tie(s, cell, x) + 0.5);
    return s->rounding == RN_DOWN ? floor(x) : ceil(x);
}

/* ---- Filters, as functions of a distance d from the position ---- */

static const double radii[] = {
    [RN_LINEAR_BLEND] = 1, [RN_CUBIC_BLEND] = 2, [RN_LANCZOS_1] = 1,      [RN_LANCZOS_3] = 3,
    [RN_LANCZOS_5] = 5,    [RN_GAUSSIAN] = 1.5,  [RN_MITCHELL_CUBIC] = 2, [RN_BOX] = 1};

/* Mitchell and Netravali's family. With b = 0 it is Keys's cubic, whose coefficient is -c. */
static double cubic(double b, double c, double d) {
    if (d <= 1)
        return ((2 - 1.5 * b - c) * d - (3 - 2 * b - c)) * d * d + 1 - b / 3;
    return (b / 6 * (2 - d) + c * (1 - d)) * (2 - d) * (2 - d);
}

static double sinc(double d) {
    const double pi = 3.141592653589793;
    return d == 0 ? 1 : sin(pi * d) / (pi * d);
}

/* With antialiasing, the filter widens by the factor by which the axis shrinks. */
static double filter_scale(const rn_sampling *s) {
    double scale = s->coordinates == RN_TRANSLATED ? to_f32(1 / inverse_scale(s)) : s->scale;
    return s->antialias ? fmin(scale, 1) : 1;
}

static double filter(const rn_sampling *s, double distance) {
    double d = fabs(distance) * filter_scale(s), radius = radii[s->method];
    /* The box and the Gaussian end with a jump, so there the last bit matters too. */
    if (s->coordinates == RN_TRANSLATED)
        d = to_f32(d);
    if (d >= radius)
        return 0;
    switch (s->method) {
    case RN_LINEAR_BLEND:
        return 1 - d;
    case RN_CUBIC_BLEND:
        return cubic(0, -s->cubic_coefficient, d);
    case RN_MITCHELL_CUBIC:
        return cubic(1.0 / 3, 1.0 / 3, d);
    case RN_GAUSSIAN:
        return exp(-2 * d * d);
    case RN_BOX:
        return d == 0.5 ? 0.5 : d < 0.5;
    default:
        return sinc(d) * sinc(d / radius);
    }
}

/* Gives the number of taps on each side of a position. No table can hold the largest. */
static int64_t filter_radius(const rn_sampling *s) {
    return (int64_t)fmin(ceil(radii[s->method] / filter_scale(s)), (double)RN_MAX_BYTES);
}

/* TensorFlow's ResizeBicubic takes its weights from a table with 1024 steps to a cell. */
static double filtered_position(const rn_sampling *s, double x) {
    bool is_tabled = s->method == RN_CUBIC_BLEND && s->rounding == RN_AS_TENSORFLOW &&
                     !s->antialias && s->coordinates != RN_TRANSLATED;
    return is_tabled ? rint(x * 1024) / 1024 : x;
}

/* ---- Areas: each output cell is the mean of the stretch of input that it covers ---- */

static double area_width(const rn_sampling *s) {
    if (s->coordinates == RN_ALIGN_CORNERS && s->output > 1)
        return stretched(s, to_f32, 1, (double)(s->input - 1), (double)(s->output - 1));
    return unscaled(s, to_f32, 1);
}

static double area_tap(const rn_sampling *s, int64_t cell, int64_t tap, double *out_weight) {
    double from = to_f32((double)cell * area_width(s));
    double to = to_f32((double)(cell + 1) * area_width(s)), source = floor(from) + (double)tap;
    *out_weight = to > from ? fmax(fmin(source + 1, to) - fmax(source, from), 0) : 1;
    return source;
}

/* ---- Taps ---- */

int64_t rn_sampling_taps(const rn_sampling *s) {
    if (s->method == RN_AREA)
        return (int64_t)ceil(area_width(s)) + 1;
    return s->method == RN_NEAREST ? 1 : 2 * filter_radius(s);
}

static double clamped(const rn_sampling *s, double source) {
    return fmin(fmax(source, 0), (double)(s->input - 1));
}

static double filter_tap(const rn_sampling *s, double x, int64_t tap, double *out_weight) {
    double source = floor(x) + (double)(tap + 1 - filter_radius(s));
    bool is_excluded = s->exclude_outside && source != clamped(s, source);
    *out_weight = is_excluded ? 0 : filter(s, source - x);
    return source;
}

int64_t rn_sampling_tap(const rn_sampling *s, int64_t cell, int64_t tap, double *out_weight) {
    double x = position(s, to_f32, cell), source = 0;
    *out_weight = 0;
    if (rn_sampling_is_outside(s, cell))
        return 0;
    if (s->method == RN_NEAREST) {
        source = nearest(s, cell, x);
        *out_weight = 1;
    } else if (s->method == RN_AREA) {
        source = area_tap(s, cell, tap, out_weight);
    } else {
        source = filter_tap(s, filtered_position(s, x), tap, out_weight);
    }
    return (int64_t)clamped(s, source);
}
