/* A random case of each kernel family. */
#include <math.h>
#include <string.h>

#include "ops/reference.h"
#include "ops/view.h"
#include "tests/support/check.h"
#include "tests/support/kernel_case.h"

static void random_assemble(kernel_case *c, int64_t size) {
    rn_dtype dtype = case_dtype(c, RN_ANY_DTYPE);
    rn_shape whole = case_shape(c, (int)case_between(c, 1, 4), size);
    int64_t axis = case_between(c, 0, whole.rank - 1), left = whole.dims[axis];
    rn_view to = rn_view_dense(&whole);
    while (left > 0) {
        rn_piece *piece = &c->pieces[c->desc.piece_count++];
        *piece = (rn_piece){.shape = whole, .to = to};
        int64_t length = c->desc.piece_count == CASE_MAX_PIECES ? left : case_between(c, 1, left);
        piece->shape.dims[axis] = length;
        piece->input = case_add_viewed_input(c, dtype, &piece->shape, &piece->from);
        to.offset += length * to.strides[axis];
        left -= length;
    }
    case_add_output(c, dtype, rn_shape_count(&whole));
}

/* Returns the number of elements. */
static int64_t random_axis(kernel_case *c, int64_t size) {
    rn_shape shape = case_shape(c, case_one_in(c, 2) ? 2 : 3, size);
    c->desc.axis = (rn_axis_desc){.outer = shape.dims[0],
                                  .length = shape.dims[1],
                                  .inner = shape.rank == 3 ? shape.dims[2] : 1};
    return rn_shape_count(&shape);
}

static void add_terms(kernel_case *c, rn_dtype dtype, int64_t count) {
    bool sum = c->desc.axis.combine == RN_EW_ADD;
    double length = (double)c->desc.axis.length;
    case_add_input(c, dtype, count, sum ? VALUES_UNIT : VALUES_NEAR_ONE);
    c->ulps = sum ? 4 : 4 + 2 * sqrt(length);
    c->magnitude = sum ? sqrt(length) : 0;
}

static void random_reduce(kernel_case *c, int64_t size) {
    static const rn_opcode combines[] = {RN_EW_ADD, RN_EW_ADD, RN_EW_MUL, RN_EW_MAX, RN_EW_MIN};
    int64_t count = random_axis(c, size);
    rn_axis_desc *axis = &c->desc.axis;
    rn_dtype dtype = case_dtype(c, RN_ANY_DTYPE);
    axis->combine = combines[case_between(c, 0, RN_COUNT(combines) - 1)];
    if (dtype == RN_BOOL)
        axis->combine = case_one_in(c, 2) ? RN_EW_AND : RN_EW_OR;
    if (axis->combine == RN_EW_ADD || axis->combine == RN_EW_MUL)
        add_terms(c, dtype, count);
    else
        case_add_input(c, dtype, count, case_one_in(c, 2) ? VALUES_UNIT : VALUES_GAPPED);
    case_add_output(c, dtype, count / axis->length);
}

static case_values values_to_order(kernel_case *c) {
    static const case_values choices[] = {VALUES_ANY, VALUES_UNIT, VALUES_UNIT, VALUES_GAPPED};
    return choices[case_between(c, 0, RN_COUNT(choices) - 1)];
}

static void random_arg_reduce(kernel_case *c, int64_t size) {
    int64_t count = random_axis(c, size);
    c->desc.axis.combine = case_one_in(c, 2) ? RN_EW_MAX : RN_EW_MIN;
    rn_dtype dtype = case_dtype(c, RN_NUMBERS);
    case_add_input(c, dtype, count, values_to_order(c));
    case_add_output(c, RN_I64, count / c->desc.axis.length);
}

static void random_scan(kernel_case *c, int64_t size) {
    int64_t count = random_axis(c, size);
    rn_dtype dtype = case_dtype(c, RN_NUMBERS);
    c->desc.axis.combine = case_one_in(c, 3) ? RN_EW_MUL : RN_EW_ADD;
    c->desc.axis.exclusive = case_one_in(c, 2);
    c->desc.axis.reverse = case_one_in(c, 2);
    add_terms(c, dtype, count);
    case_add_output(c, dtype, count);
}

static void random_normalize(kernel_case *c, int64_t size) {
    int64_t count = random_axis(c, size);
    rn_axis_desc *axis = &c->desc.axis;
    rn_dtype dtype = case_dtype(c, RN_FLOATS);
    axis->normalization = (rn_normalization)case_between(c, RN_SOFTMAX, RN_NORMALIZATION_COUNT - 1);
    axis->epsilon = axis->normalization >= RN_STANDARDIZE ? 0.01 : 0;
    case_add_input(c, dtype, count, case_one_in(c, 2) ? VALUES_UNIT : VALUES_GAPPED);
    case_add_output(c, dtype, count);
    c->ulps = 16;
    c->magnitude = axis->normalization == RN_SOFTMAX ? 0 : 1;
}

/* Returns the elements of the table, and in *out_picked those that the indices pick from it. */
static int64_t random_table(kernel_case *c, int64_t size, int64_t *out_picked) {
    rn_shape shape = case_shape(c, 4, size);
    rn_gather_desc *gather = &c->desc.gather;
    *gather = (rn_gather_desc){.batch = shape.dims[0],
                               .outer = shape.dims[1],
                               .count = shape.dims[2],
                               .inner = shape.dims[3],
                               .depth = (int)case_extent(c, 3)};
    gather->wrap_negative = case_one_in(c, 2);
    rn_shape lengths = case_shape(c, gather->depth, 2 * gather->count + 6);
    memcpy(gather->lengths, lengths.dims, sizeof lengths.dims);
    *out_picked = rn_shape_count(&shape);
    return *out_picked / gather->count * rn_shape_count(&lengths);
}

/* Now and then one of them is out of range. */
static void add_indices(kernel_case *c) {
    const rn_gather_desc *gather = &c->desc.gather;
    rn_dtype dtype = case_one_in(c, 2) ? RN_I32 : RN_I64;
    int64_t indices = gather->batch * gather->count * gather->depth;
    case_add_input(c, dtype, indices, VALUES_COARSE);
    int64_t stray = case_one_in(c, 8) ? case_between(c, 0, indices - 1) : -1;
    for (int64_t i = 0; i < indices; i++) {
        int64_t length = gather->lengths[i % gather->depth];
        int64_t low = gather->wrap_negative ? -length : 0, index = case_between(c, low, length - 1);
        if (i == stray)
            index = case_one_in(c, 2) ? length : low - 1;
        rn_scalar_store(dtype, c->inputs[1], i, (rn_scalar){.i = index});
    }
}

static void random_gather(kernel_case *c, int64_t size) {
    int64_t picked, table = random_table(c, size, &picked);
    rn_dtype dtype = case_dtype(c, RN_ANY_DTYPE);
    case_add_input(c, dtype, table, VALUES_ANY);
    add_indices(c);
    case_add_output(c, dtype, picked);
}

static void random_scatter(kernel_case *c, int64_t size) {
    static const rn_opcode combines[] = {RN_EW_ADD, RN_EW_ADD, RN_EW_ADD,  RN_EW_MUL,
                                         RN_EW_MAX, RN_EW_MIN, RN_EW_STORE};
    int64_t picked, table = random_table(c, size, &picked);
    rn_opcode combine = combines[case_between(c, 0, RN_COUNT(combines) - 1)];
    rn_dtype dtype = case_dtype(c, combine == RN_EW_STORE ? RN_ANY_DTYPE : RN_NUMBERS);
    c->desc.gather.combine = combine;
    case_add_input(c, dtype, picked, VALUES_ANY);
    add_indices(c);
    if (case_one_in(c, 2))
        case_add_input(c, dtype, table, VALUES_ANY);
    case_add_output(c, dtype, table);
}

/* It has up to four taps along each axis, in no order, or else one with no weight. */
static void random_resample(kernel_case *c, int64_t size) {
    rn_shape shape = case_shape(c, 4, size);
    rn_resample_desc *d = &c->desc.resample;
    *d = (rn_resample_desc){.outer = shape.dims[0], .inner = shape.dims[3]};
    d->first_axis = case_one_in(c, 2);
    d->blends = !case_one_in(c, 3);
    rn_dtype dtype = case_dtype(c, d->blends ? RN_ONLY(RN_F32) | RN_ONLY(RN_F64) : RN_ANY_DTYPE);
    case_add_input(c, dtype, rn_shape_count(&shape), VALUES_ANY);
    for (int i = 0; i < 2; i++) {
        int64_t input = shape.dims[1 + i];
        rn_resampled_axis *axis = &d->axes[i];
        *axis = (rn_resampled_axis){input, case_extent(c, 2 * input), 1};
        axis->taps = d->blends ? case_between(c, 1, 4) : 1;
        shape.dims[1 + i] = axis->output;
        case_add_input(c, RN_I64, axis->taps * axis->output, VALUES_COARSE);
        for (int64_t at = 0; at < axis->taps * axis->output; at++)
            ((int64_t *)c->inputs[1 + i])[at] = case_between(c, 0, input - 1);
    }
    for (int i = 0; d->blends && i < 2; i++)
        case_add_input(c, dtype, d->axes[i].taps * d->axes[i].output, VALUES_UNIT);
    case_add_output(c, dtype, rn_shape_count(&shape));
}

static void random_fourier(kernel_case *c, int64_t size) {
    rn_fourier_desc *d = &c->desc.fourier;
    rn_shape shape = case_shape(c, 2, size);
    *d = (rn_fourier_desc){.length = RN_MIN(shape.dims[1], 240), .rows = RN_MIN(shape.dims[0], 35)};
    d->sign = case_one_in(c, 2) ? 1 : -1;
    for (rn_fourier_side *side = &d->from; side; side = side == &d->to ? NULL : &d->to) {
        side->count = case_one_in(c, 2) ? d->length : case_extent(c, d->length);
        side->parts = case_between(c, 1, 2);
    }
    rn_dtype dtype = case_one_in(c, 2) ? RN_F32 : RN_F64;
    case_add_input(c, dtype, d->rows * d->from.count * d->from.parts, VALUES_UNIT);
    case_add_input(c, dtype, 2 * d->length, VALUES_COARSE);
    for (int64_t i = 0; i < 2 * d->length; i++) {
        long double angle =
            d->sign * 2 * acosl(-1) * (long double)(i >> 1) / (long double)d->length;
        rn_scalar_store(dtype, c->inputs[1], i,
                        (rn_scalar){.f = (double)(i % 2 ? sinl : cosl)(angle)});
    }
    case_add_output(c, dtype, d->rows * d->to.count * d->to.parts);
    c->ulps = 16;
    c->magnitude = sqrt((double)d->length);
}

static void random_top_k(kernel_case *c, int64_t size) {
    rn_shape shape = case_shape(c, 2, size);
    rn_dtype dtype = case_dtype(c, RN_NUMBERS);
    int64_t k = case_extent(c, RN_MIN(shape.dims[1], 200));
    c->desc.top_k = (rn_top_k_desc){shape.dims[0], shape.dims[1], k};
    case_add_input(c, dtype, rn_shape_count(&shape), values_to_order(c));
    case_add_output(c, dtype, shape.dims[0] * k);
    case_add_output(c, RN_I32, shape.dims[0] * k);
}

static void allow_for_sums(kernel_case *c, int64_t depth) {
    c->ulps = 4;
    c->magnitude = sqrt((double)depth) + (double)depth / 64;
}

/* Adds the operands of a product whose result is [rows, columns], each a sum of `depth` terms. An
 * epilogue gets data whose products are exact. */
static void add_factors(kernel_case *c, rn_dtype dtype, const int64_t counts[2], int64_t rows,
                        int64_t columns, int64_t depth) {
    bool epilogue = case_one_in(c, 2);
    for (int i = 0; i < 2; i++)
        case_add_input(c, dtype, counts[i], epilogue ? VALUES_COARSE : VALUES_UNIT);
    if (epilogue)
        case_random_epilogue(c, rows, columns);
    else
        allow_for_sums(c, depth);
    case_add_output(c, dtype, rows * columns);
}

/* Returns how many elements hold the matrices. */
static int64_t random_matrix(kernel_case *c, rn_matrix *matrix, int64_t rows, int64_t columns) {
    const rn_shape *batch = &c->desc.matmul.batch;
    bool sliced = case_one_in(c, 4);
    matrix->transposed = case_one_in(c, 3);
    int64_t lines = matrix->transposed ? columns : rows, length = rows * columns / lines;
    matrix->leading = length + (sliced ? case_between(c, 1, 5) : 0);
    matrix->batches.offset = sliced ? case_between(c, 0, 3) : 0;
    int64_t span = lines * matrix->leading;
    for (int axis = batch->rank - 1; axis >= 0; axis--) {
        if (case_one_in(c, 3))
            continue;
        matrix->batches.strides[axis] = span;
        span *= batch->dims[axis];
    }
    return matrix->batches.offset + span - (matrix->leading - length);
}

static void random_matmul(kernel_case *c, int64_t size) {
    rn_matmul_desc *p = &c->desc.matmul;
    p->batch = case_shape(c, case_one_in(c, 2) ? 0 : (int)case_between(c, 1, 2), 6);
    int64_t batches = rn_shape_count(&p->batch);
    rn_shape sizes = case_shape(c, 3, 4 * size / batches + 1);
    p->m = sizes.dims[0];
    p->n = sizes.dims[1];
    p->k = sizes.dims[2];
    int64_t counts[2];
    counts[0] = random_matrix(c, &p->a, p->m, p->k);
    counts[1] = random_matrix(c, &p->b, p->k, p->n);
    rn_dtype dtype = case_dtype(c, case_one_in(c, 4) ? RN_NUMBERS : RN_FLOATS);
    add_factors(c, dtype, counts, batches * p->m, p->n, p->k);
}

/* With less padding than the window spans, so that a window without gaps meets the image. */
static rn_window random_window(kernel_case *c, int64_t input, bool gaps) {
    rn_window window = {.input = input, .size = case_between(c, 1, 4)};
    window.stride = case_extent(c, 3);
    window.dilation = gaps ? case_extent(c, 3) : 1;
    int64_t span = (window.size - 1) * window.dilation + 1;
    bool padded = input < span || !case_one_in(c, 3);
    window.pad_before = padded ? case_between(c, 0, span - 1) : 0;
    int64_t least_after = RN_MAX(span - input - window.pad_before, 0);
    int64_t pad_after = padded ? case_between(c, least_after, span - 1) : 0;
    window.output = (window.pad_before + input + pad_after - span) / window.stride + 1;
    return window;
}

static void random_images(kernel_case *c, int64_t pixels, bool gaps) {
    rn_image_desc *image = &c->desc.image;
    rn_shape shape = case_shape(c, 3, pixels + 1);
    image->batch = shape.dims[0];
    image->rows = random_window(c, shape.dims[1], gaps);
    image->columns = random_window(c, shape.dims[2], gaps);
}

/* The elements of a convolution's or a pool's tensors. */
typedef struct image_counts {
    int64_t images, filter, result;
} image_counts;

static image_counts count_image(const rn_image_desc *d) {
    return (image_counts){
        .images = d->batch * d->rows.input * d->columns.input * d->channels,
        .filter = d->rows.size * d->columns.size * (d->channels / d->groups) * d->out_channels,
        .result = d->batch * d->rows.output * d->columns.output * d->out_channels};
}

static void random_conv_shape(kernel_case *c, int64_t size) {
    rn_image_desc *image = &c->desc.image;
    bool depthwise = case_one_in(c, 4);
    image->groups = depthwise ? case_between(c, 2, 80) : case_one_in(c, 3) ? 3 : 1;
    int64_t from = depthwise ? 1 : case_extent(c, 48), to = case_extent(c, depthwise ? 2 : 150);
    image->channels = image->groups * from;
    image->out_channels = image->groups * to;
    random_images(c, size / (from * image->out_channels), true);
}

static void random_conv(kernel_case *c, int64_t size) {
    random_conv_shape(c, size);
    if (case_one_in(c, 4)) { /* as after a crop */
        c->desc.image.rows.output = case_between(c, 1, c->desc.image.rows.output);
        c->desc.image.columns.output = case_between(c, 1, c->desc.image.columns.output);
    }
    image_counts counts = count_image(&c->desc.image);
    int64_t columns = c->desc.image.out_channels;
    add_factors(c, case_dtype(c, RN_FLOATS), (int64_t[]){counts.images, counts.filter},
                counts.result / columns, columns, counts.filter / columns);
}

void case_add_conv_grad(kernel_case *c, rn_dtype dtype, case_values values) {
    const rn_image_desc *image = &c->desc.image;
    image_counts counts = count_image(image);
    bool of_filter = c->desc.family == RN_CONV_FILTER_GRAD;
    case_add_input(c, dtype, of_filter ? counts.images : counts.result, values);
    case_add_input(c, dtype, of_filter ? counts.result : counts.filter, values);
    case_add_output(c, dtype, of_filter ? counts.filter : counts.images);
    if (values == VALUES_COARSE)
        return;
    allow_for_sums(c, of_filter ? counts.result / image->out_channels
                                : counts.filter / image->channels);
}

static void random_conv_grad(kernel_case *c, int64_t size) {
    random_conv_shape(c, size);
    rn_dtype dtype = case_dtype(c, RN_FLOATS);
    /* The reference adds f64 one by one, and over many pixels is itself too far off to judge by. */
    bool exact = case_one_in(c, 2) || (dtype == RN_F64 && size > 1000);
    case_add_conv_grad(c, dtype, exact ? VALUES_COARSE : VALUES_UNIT);
}

static image_counts random_pool_shape(kernel_case *c, int64_t size) {
    rn_image_desc *image = &c->desc.image;
    image->channels = image->out_channels = case_extent(c, 70);
    image->groups = 1;
    image->average = case_one_in(c, 2);
    random_images(c, size / image->channels, false);
    return count_image(image);
}

static void random_pool(kernel_case *c, int64_t size) {
    image_counts counts = random_pool_shape(c, size);
    bool average = c->desc.image.average;
    rn_dtype dtype = case_dtype(c, average ? RN_FLOATS : RN_NUMBERS);
    case_add_input(c, dtype, counts.images, average ? VALUES_UNIT : VALUES_ANY);
    case_add_output(c, dtype, counts.result);
    if (average) {
        c->ulps = 4;
        c->magnitude = 1;
    }
}

void case_add_pool_grad(kernel_case *c, rn_dtype dtype, case_values values) {
    image_counts counts = count_image(&c->desc.image);
    case_add_input(c, dtype, counts.result, VALUES_COARSE);
    if (c->desc.image.average) {
        c->ulps = 4;
        c->magnitude = 1;
    } else {
        case_add_input(c, dtype, counts.images, values);
        case_add_input(c, dtype, counts.result, VALUES_COARSE);
        rn_kernel_desc pool = {.family = RN_POOL,
                               .input_count = 1,
                               .output_count = 1,
                               .operands = c->operands + 1,
                               .image = c->desc.image};
        assert_ok(rn_reference_run(&pool, c->inputs + 1));
    }
    case_add_output(c, dtype, counts.images);
}

/* The images of a maximum are full of ties, or of NaNs and infinities. */
static void random_pool_grad(kernel_case *c, int64_t size) {
    random_pool_shape(c, size);
    rn_dtype dtype = case_dtype(c, RN_FLOATS);
    case_add_pool_grad(c, dtype, case_one_in(c, 2) ? VALUES_ANY : VALUES_GAPPED);
}

static void random_random(kernel_case *c, int64_t size) {
    rn_distribution distribution = (rn_distribution)case_between(c, 0, RN_RANDOM_NORMAL);
    c->desc.distribution = distribution;
    case_add_input(c, RN_U64, 2, VALUES_COARSE);
    uint64_t *state = c->inputs[0];
    state[0] = random_bits(&c->random);
    state[1] = random_bits(&c->random) >> 4;
    state[1] >>= case_between(c, 0, 60);
    /* Near the point where the stream's subsequences start over. */
    if (case_one_in(c, 4))
        state[1] = (state[1] | 0x3ffff) - (uint64_t)case_between(c, 0, 40);
    if (distribution == RN_RANDOM_NORMAL) {
        state[1] &= ~UINT64_C(1);
        c->ulps = 16;
        c->magnitude = 2;
    }
    case_add_output(c, distribution == RN_RANDOM_BITS ? RN_U32 : RN_F32,
                    case_shape(c, 1, size).dims[0]);
}

static void random_compact(kernel_case *c, int64_t size) {
    c->desc.compact = case_shape(c, (int)case_between(c, 1, 4), size);
    int64_t count = rn_shape_count(&c->desc.compact), rarity = case_extent(c, 50);
    case_add_input(c, RN_BOOL, count, VALUES_ANY);
    for (int64_t i = 0; i < count; i++)
        if (!case_one_in(c, rarity))
            ((uint8_t *)c->inputs[0])[i] = 0;
    int64_t rows = case_between(c, 1, 2 * count / rarity + 1); /* too few as often as too many */
    case_add_output(c, RN_I64, rows * c->desc.compact.rank);
    case_add_output(c, RN_I64, 1);
}

void case_random(kernel_case *c, rn_family family, uint64_t seed, int64_t size) {
    static void (*const generators[RN_FAMILY_COUNT])(kernel_case *, int64_t) = {
        [RN_MAP] = case_random_map,
        [RN_ASSEMBLE] = random_assemble,
        [RN_REDUCE] = random_reduce,
        [RN_ARG_REDUCE] = random_arg_reduce,
        [RN_SCAN] = random_scan,
        [RN_NORMALIZE] = random_normalize,
        [RN_GATHER] = random_gather,
        [RN_TOP_K] = random_top_k,
        [RN_MATMUL] = random_matmul,
        [RN_CONV] = random_conv,
        [RN_POOL] = random_pool,
        [RN_RANDOM] = random_random,
        [RN_COMPACT] = random_compact,
        [RN_SCATTER] = random_scatter,
        [RN_CONV_INPUT_GRAD] = random_conv_grad,
        [RN_CONV_FILTER_GRAD] = random_conv_grad,
        [RN_POOL_GRAD] = random_pool_grad,
        [RN_RESAMPLE] = random_resample,
        [RN_FOURIER] = random_fourier,
    };
    require(generators[family]);
    case_begin(c, family, seed);
    generators[family](c, size);
    if (family != RN_RANDOM)
        c->constants = (uint32_t)random_bits(&c->random) & ~1U;
}
