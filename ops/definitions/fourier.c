/* Discrete Fourier transforms, as matrix products. A short one is a single product. A long one is
 * factored as by Cooley and Tukey, and one of prime length becomes a convolution as by Bluestein.
 * Where a fast Fourier transform would be quicker, one kernel for it is offered as well.
 *
 * There is no complex dtype: a complex tensor has a last axis of size 2, for its real and imaginary
 * parts. */
#include <math.h>

#include "ops/emit.h"
#include "ops/gradient.h"

enum { INPUT, FFT_LENGTH, AXIS };
enum { IS_INVERSE = 1, IS_REAL = 2 };
enum { REAL = 1, COMPLEX = 2 };

/* One product does up to this many multiplications for each point. That takes in a real frame of
 * 512 samples, for which it was measured to cost about as much as factoring does, with AVX2. */
enum { MOST_DENSE_WORK = 600, MOST_DENSE_ENTRIES = 1 << 20 };
/* The largest factor that is split off at once, which is itself always dense. */
enum { LARGEST_FACTOR = 127 };

/* The kernel does about this many multiplications' worth of work for each point. It
 * works on several rows at once, each of which must fit in a cache, and is slow for a large prime.
 */
enum { LEAST_FAST_WORK = 128, LONGEST_FAST = 4096, LARGEST_RADIX = 13 };

typedef rn_fourier_side side;
typedef rn_fourier_desc transform;

typedef struct phasor {
    double re, im;
} phasor;

/* exp(sign * 2 pi i * steps / length). The zeros are exact, so that a real signal's first and
 * middle frequencies are real. */
static phasor root_of_unity(int sign, int64_t steps, int64_t length) {
    const double pi = 3.141592653589793;
    steps %= length;
    double angle = 2 * pi * (double)steps / (double)length;
    bool is_real = 2 * steps % length == 0, is_imaginary = !is_real && 4 * steps % length == 0;
    return (phasor){is_imaginary ? 0 : cos(angle), is_real ? 0 : sign * sin(angle)};
}

static void set_phasor(rn_tensor *table, int64_t index, phasor z) {
    rn_table_set(table, 2 * index, z.re);
    rn_table_set(table, 2 * index + 1, z.im);
}

/* Pads with zeros, or cuts, to make [rows, to.count, to.parts]. */
static const rn_value *fitted(rn_builder *b, const rn_value *x, side to) {
    if (!x)
        return NULL;
    int64_t amounts[] = {0, 0, 0, to.count - x->shape.dims[1], 0, to.parts - x->shape.dims[2]};
    return amounts[3] || amounts[5] ? RN_CALL(b, pad, RN_VAL(x), RN_INTS(amounts, 6)) : x;
}

static const rn_value *complex_product(rn_builder *b, const rn_value *x, const rn_value *y) {
    static const int64_t first[] = {0, 0}, second[] = {1, 1}, signs[] = {-1, 1};
    const rn_value *re = RN_CALL(b, gather, RN_VAL(y), RN_INTS(first, 2), RN_INT(-1));
    const rn_value *im = RN_CALL(b, gather, RN_VAL(y), RN_INTS(second, 2), RN_INT(-1));
    im = RN_CALL(b, multiply, RN_VAL(im), RN_INTS(signs, 2));
    return rn_add(b, rn_mul(b, x, re), rn_mul(b, RN_CALL(b, reverse, RN_VAL(x), RN_INT(-1)), im));
}

/* Takes [rows, from.count, from.parts] to [rows, to.count, to.parts]. */
static const rn_value *apply(rn_builder *b, const rn_value *x, const transform *whole);

/* Transforms the next to last axis of a complex tensor. */
static const rn_value *apply_whole(rn_builder *b, const rn_value *x, int sign) {
    if (!x)
        return NULL;
    side all = {x->shape.dims[x->shape.rank - 2], COMPLEX};
    rn_shape rows = {3, {rn_shape_product(&x->shape, 0, x->shape.rank - 2), all.count, COMPLEX}};
    const rn_value *y = apply(b, rn_alias(b, x, &rows), &(transform){all.count, sign, all, all, 0});
    return rn_alias(b, y, &x->shape);
}

static const rn_value *by_matrix(rn_builder *b, const rn_value *x, const transform *t) {
    int64_t rows = x->shape.dims[0], height = t->from.count * t->from.parts;
    int64_t width = t->to.count * t->to.parts;
    rn_tensor *matrix = rn_new_table(b, x->dtype, &(rn_shape){2, {height, width}});
    for (int64_t i = 0; matrix && i < t->from.count * t->to.count; i++) {
        int64_t j = i / t->to.count, k = i % t->to.count;
        phasor z = root_of_unity(t->sign, j * k, t->length);
        const double block[2][2] = {{z.re, z.im}, {-z.im, z.re}};
        for (int64_t from = 0; from < t->from.parts; from++)
            for (int64_t to = 0; to < t->to.parts; to++)
                rn_table_set(matrix, (j * t->from.parts + from) * width + k * t->to.parts + to,
                             block[from][to]);
    }
    const rn_value *weights = rn_adopt_tensor(b, matrix);
    const rn_value *y =
        RN_BINARY(b, matmul, rn_alias(b, x, &(rn_shape){2, {rows, height}}), weights);
    return rn_alias(b, y, &(rn_shape){3, {rows, t->to.count, t->to.parts}});
}

/* Sees the signal as a matrix [factor, rest]. It transforms the columns, turns each element by its
 * twiddle factor, and transforms the rows. The spectrum is the result read by columns. */
static const rn_value *by_factors(rn_builder *b, const rn_value *x, const transform *t,
                                  int64_t factor) {
    int64_t rows = x->shape.dims[0], rest = t->length / factor, parts = t->from.parts;
    rn_tensor *table = rn_new_table(b, x->dtype, &(rn_shape){3, {factor, rest, COMPLEX}});
    for (int64_t i = 0; table && i < t->length; i++)
        set_phasor(table, i, root_of_unity(t->sign, i / rest * (i % rest), t->length));
    const rn_value *twiddles = rn_adopt_tensor(b, table);

    x = fitted(b, x, (side){t->length, parts});
    x = rn_emit_swap(b, rn_alias(b, x, &(rn_shape){4, {rows, factor, rest, parts}}), 1, 2);
    x = apply(b, rn_alias(b, x, &(rn_shape){3, {rows * rest, factor, parts}}),
              &(transform){factor, t->sign, {factor, parts}, {factor, COMPLEX}, 0});
    x = rn_emit_swap(b, rn_alias(b, x, &(rn_shape){4, {rows, rest, factor, COMPLEX}}), 1, 2);
    x = rn_alias(b, complex_product(b, x, twiddles),
                 &(rn_shape){3, {rows * factor, rest, COMPLEX}});
    side kept = {(t->to.count - 1) / factor + 1, t->to.parts};
    x = apply(b, x, &(transform){rest, t->sign, {rest, COMPLEX}, kept, 0});
    x = rn_emit_swap(b, rn_alias(b, x, &(rn_shape){4, {rows, factor, kept.count, kept.parts}}), 1,
                     2);
    return rn_alias(b, x, &(rn_shape){3, {rows, factor * kept.count, kept.parts}});
}

/* 2jk is j^2 + k^2 - (k - j)^2. So between two products with a chirp, the transform is a
 * convolution with the opposite chirp, which transforms of any longer length can compute. */
static const rn_value *by_chirp(rn_builder *b, const rn_value *x, const transform *t) {
    side padded = {1, COMPLEX};
    while (padded.count < 2 * t->length)
        padded.count *= 2;
    rn_shape shape = {2, {padded.count, COMPLEX}};
    rn_tensor *table = rn_new_table(b, x->dtype, &shape);
    for (int64_t i = 0; table && i < padded.count; i++) {
        int64_t distance = RN_MIN(i, padded.count - i);
        set_phasor(table, i, root_of_unity(t->sign, distance * distance, 2 * t->length));
    }
    const rn_value *chirp = rn_adopt_tensor(b, table);
    const rn_term conjugate[] = {RN_REAL(1 / (double)padded.count),
                                 RN_REAL(-1 / (double)padded.count)};
    const rn_value *filter = RN_CALL(b, multiply, RN_VAL(chirp), RN_ITEMS(conjugate, 2));
    x = apply_whole(b, complex_product(b, fitted(b, x, padded), chirp), -1);
    x = apply_whole(b, complex_product(b, x, apply_whole(b, filter, -1)), 1);
    return complex_product(b, x, chirp);
}

/* The divisor nearest below the square root, or 1 if there is no small one. */
static int64_t small_factor(int64_t length) {
    int64_t factor = RN_MIN((int64_t)sqrt((double)length), LARGEST_FACTOR);
    while (factor > 1 && length % factor)
        factor--;
    return factor;
}

static void offer_fast(rn_builder *b, const rn_value *x, const transform *t, const rn_value *y) {
    int64_t rest = t->length;
    for (int64_t radix = 2; radix <= LARGEST_RADIX; radix++)
        while (rest % radix == 0)
            rest /= radix;
    rn_tensor *roots =
        rest > 1 ? NULL : rn_new_table(b, x->dtype, &(rn_shape){2, {t->length, COMPLEX}});
    if (!roots)
        return;
    for (int64_t i = 0; i < t->length; i++)
        set_phasor(roots, i, root_of_unity(t->sign, i, t->length));
    rn_kernel_desc desc = {
        .family = RN_FOURIER, .input_count = 2, .output_count = 1, .fourier = *t};
    desc.fourier.rows = x->shape.dims[0];
    rn_emit_composite(b, &desc, (const rn_value *[]){x, rn_adopt_tensor(b, roots)}, y);
}

static const rn_value *apply(rn_builder *b, const rn_value *x, const transform *whole) {
    transform t = *whole;
    t.from.count = RN_MIN(t.from.count, t.length);
    t.to.count = RN_MIN(t.to.count, t.length);
    x = fitted(b, x, t.from);
    if (!x)
        return NULL;
    int64_t entries = rn_dim_multiply(t.from.count * t.from.parts, t.to.count * t.to.parts);
    int64_t factor = small_factor(t.length);
    const rn_value *y;
    if (entries <= MOST_DENSE_ENTRIES && entries <= MOST_DENSE_WORK * t.length)
        y = by_matrix(b, x, &t);
    else
        y = fitted(b, factor > 1 ? by_factors(b, x, &t, factor) : by_chirp(b, x, &t), t.to);
    if (y && entries > LEAST_FAST_WORK * t.length && t.length <= LONGEST_FAST)
        offer_fast(b, x, &t, y);
    return fitted(b, y, whole->to);
}

/* ---- The ops ---- */

/* No longer transform has tables that fit, and products of two indices stay within 64 bits. */
enum { LONGEST = 1 << 23 };

static rn_status read_length(const rn_call *call, transform *t) {
    int64_t given = t->from.count;
    if (call->args[FFT_LENGTH].given)
        RN_TRY(rn_check_dim(call, FFT_LENGTH, 0, &t->length));
    else if (t->to.parts == REAL)
        t->length = given < 0 ? RN_UNKNOWN : RN_MAX(2 * (given - 1), 0);
    else
        t->length = given;
    if (t->length > LONGEST)
        return rn_fail(RN_LIMIT_EXCEEDED, "the length passes the limit of %d", LONGEST);
    t->to.count = t->length;
    if (t->from.parts == REAL && t->length != 0)
        t->to.count = t->length < 0 ? RN_UNKNOWN : t->length / 2 + 1;
    return RN_OK;
}

static rn_status describe(const rn_call *call, transform *t, int *out_axis) {
    int variant = call->op->variant;
    const rn_shape *shape = rn_call_shape(call, INPUT);
    *t = (transform){.sign = variant & IS_INVERSE ? 1 : -1,
                     .from.parts = variant == IS_REAL ? REAL : COMPLEX,
                     .to.parts = variant == (IS_REAL | IS_INVERSE) ? REAL : COMPLEX};
    int rank = shape->rank - (t->from.parts == COMPLEX);
    RN_TRY(rn_check_rank(call, INPUT, (int)t->from.parts, RN_MAX_RANK));
    if (t->from.parts == COMPLEX && !rn_dim_merge(&(int64_t){COMPLEX}, shape->dims[rank]))
        return rn_refuse("the last axis must have size 2, for the real and imaginary parts");
    RN_TRY(rn_check_axis(call->args[AXIS].integer, rank, out_axis));
    t->from.count = shape->dims[*out_axis];
    return read_length(call, t);
}

static rn_status infer_transform(const rn_call *call, rn_shape *out) {
    transform t;
    int axis = 0;
    RN_TRY(describe(call, &t, &axis));
    *out = *rn_call_shape(call, INPUT);
    out->rank -= t.from.parts == COMPLEX;
    out->dims[axis] = t.to.count;
    return t.to.parts == COMPLEX ? rn_shape_append(out, COMPLEX) : RN_OK;
}

/* An inverse divides by the length. A real one is given half of a symmetric spectrum, in which each
 * frequency stands for two but the first and the middle one. */
static const rn_value *weighted(rn_builder *b, const rn_value *spectrum, const rn_call *call,
                                int64_t length) {
    if (!spectrum || !(call->op->variant & IS_INVERSE))
        return spectrum;
    if (!(call->op->variant & IS_REAL))
        return rn_times(b, spectrum, 1 / (double)length);
    int64_t count = spectrum->shape.dims[1];
    rn_tensor *weights = rn_new_table(b, spectrum->dtype, &(rn_shape){2, {count, 1}});
    for (int64_t k = 0; weights && k < count; k++)
        rn_table_set(weights, k, (2 * k % length ? 2 : 1) / (double)length);
    return rn_mul(b, spectrum, rn_adopt_tensor(b, weights));
}

/* The adjoint is the transform of the opposite sign, from the result's side to the input's. */
static const rn_value *along_axis(rn_builder *b, const rn_call *call, const rn_value *x,
                                  const rn_type *type, bool backwards) {
    transform t;
    int axis = 0;
    if (!rn_builder_check(b, describe(call, &t, &axis)) || rn_shape_count(&x->shape) == 0)
        return rn_emit_fill(b, type, 0);
    side given = backwards ? t.to : t.from, wanted = backwards ? t.from : t.to;
    int64_t outer = rn_shape_product(&x->shape, 0, axis);
    int64_t inner = rn_shape_product(&x->shape, axis + 1, x->shape.rank) / given.parts;
    x = rn_alias(b, rn_widen(b, x), &(rn_shape){4, {outer, given.count, inner, given.parts}});
    x = rn_alias(b, rn_emit_swap(b, x, 1, 2),
                 &(rn_shape){3, {outer * inner, given.count, given.parts}});
    if (t.to.parts == REAL)
        t.from.count = RN_MIN(t.from.count, t.length / 2 + 1);
    if (backwards)
        x = weighted(b, apply(b, x, &(transform){t.length, -t.sign, t.to, t.from, 0}), call,
                     t.length);
    else
        x = apply(b, weighted(b, fitted(b, x, t.from), call, t.length), &t);
    x = rn_alias(b, fitted(b, x, wanted),
                 &(rn_shape){4, {outer, inner, wanted.count, wanted.parts}});
    return rn_cast(b, rn_alias(b, rn_emit_swap(b, x, 1, 2), &type->shape), type->dtype);
}

static void lower_transform(rn_builder *b, const rn_call *call, const rn_type *types,
                            const rn_value **out) {
    *out = along_axis(b, call, rn_call_tensor(call, INPUT), types, false);
}

static const rn_value *transform_back(rn_builder *b, const rn_call *call, const rn_value *dy,
                                      const rn_type *type) {
    return along_axis(b, call, dy, type, true);
}

#define TRANSFORM_PARAMS                                            \
    {.name = "fft_length",                                          \
     .kind = RN_PARAM_INT,                                          \
     .default_value = "none",                                       \
     .flags = RN_MAY_BE_SYMBOLIC},                                  \
    {                                                               \
        .name = "axis", .kind = RN_PARAM_INT, .default_value = "-1" \
    }

static const rn_param transform_params[] = {
    {.name = "input", .kind = RN_PARAM_TENSOR, .dtypes = RN_FLOATS, .alias = "x"},
    TRANSFORM_PARAMS,
    {0}};

#define TRANSFORM(op, which, text)                            \
    const rn_op_def rn_op_##op = {.name = #op,                \
                                  .summary = text,            \
                                  .params = transform_params, \
                                  .variant = (which),         \
                                  .infer = infer_transform,   \
                                  .lower = lower_transform,   \
                                  RN_LINEAR(op, transform_back, TRANSFORM_PARAMS)}

TRANSFORM(
    fft, 0,
    "The discrete Fourier transform along an axis, which is first cut or padded with zeros to "
    "fft_length. Complex numbers lie along a last axis of size 2, which `axis` does not count.");
TRANSFORM(ifft, IS_INVERSE, "Undoes fft.");
TRANSFORM(rfft, IS_REAL,
          "The first fft_length // 2 + 1 frequencies of a real signal, as complex numbers.");
TRANSFORM(irfft, IS_REAL | IS_INVERSE,
          "Undoes rfft. For n frequencies, fft_length is 2 * (n - 1) unless given.");
