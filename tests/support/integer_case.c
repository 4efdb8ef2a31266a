/* Seeded integer products, convolutions and maps, with the epilogues of quantised models. */
#include "tests/support/integer_case.h"

#include <math.h>
#include <string.h>

/* ---- Operands ---- */

/* Each takes AVX2 down another path: few outliers or many, and long runs or short. */
typedef enum spread { UNIFORM, EXTREME, BELL, BELL_WITH_OUTLIERS, SPREAD_COUNT } spread;

static rn_dtype byte_dtype(kernel_case *c) {
    return case_one_in(c, 2) ? RN_U8 : RN_I8;
}

/* Bytes about `middle`, which counts from the dtype's lowest value. */
static int add_bytes(kernel_case *c, rn_dtype dtype, int64_t count, spread how, int64_t middle) {
    int input = case_add_input(c, dtype, count, VALUES_COARSE);
    for (int64_t i = 0; i < count; i++) {
        int64_t x = middle + case_between(c, -30, 30) + case_between(c, -30, 30);
        if (how == UNIFORM || (how == BELL_WITH_OUTLIERS && case_one_in(c, 12)))
            x = case_between(c, 0, 255);
        if (how == EXTREME)
            x = case_one_in(c, 8) == (middle > 127) ? 0 : 255;
        ((uint8_t *)c->inputs[input])[i] =
            (uint8_t)(RN_MIN(RN_MAX(x, 0), 255) ^ (dtype == RN_I8 ? 0x80 : 0));
    }
    return input;
}

static void set_byte(kernel_case *c, int input, int64_t from_lowest) {
    memset(c->inputs[input], (int)from_lowest ^ (c->operands[input].dtype == RN_I8 ? 0x80 : 0),
           (size_t)c->operands[input].count);
}

static void add_factors(kernel_case *c, int64_t a_count, int64_t b_count, int64_t columns) {
    rn_dtype a = byte_dtype(c), b = byte_dtype(c);
    int64_t zero = case_one_in(c, 3) ? 255 * case_between(c, 0, 1) : case_between(c, 0, 255);
    add_bytes(c, a, a_count, (spread)case_between(c, 0, SPREAD_COUNT - 1), zero);
    add_bytes(c, b, b_count, (spread)case_between(c, 0, SPREAD_COUNT - 1),
              case_between(c, 120, 135));
    set_byte(c, add_bytes(c, a, 1, UNIFORM, 0), zero);
    int b_zero = add_bytes(c, b, case_one_in(c, 2) ? 1 : columns, UNIFORM, 0);
    if (case_one_in(c, 2))
        set_byte(c, b_zero, 128);
    c->constants = (uint32_t)case_between(c, 0, 15);
}

/* ---- Elementwise code ---- */

static int apply(kernel_case *c, rn_opcode opcode, int x, int y) {
    bool swaps = (opcode == RN_EW_ADD || opcode == RN_EW_MUL) && case_one_in(c, 2);
    return case_add_instr(c,
                          (rn_instr){.opcode = (uint8_t)opcode,
                                     .dtype = c->code[x].dtype,
                                     .args = {(uint8_t)(swaps ? y : x), (uint8_t)(swaps ? x : y)}});
}

static int cast(kernel_case *c, int x, rn_dtype dtype) {
    return case_add_instr(
        c, (rn_instr){.opcode = RN_EW_CAST, .dtype = (uint8_t)dtype, .args = {(uint8_t)x}});
}

static int load(kernel_case *c, int input, rn_view view) {
    c->views[input] = view;
    return case_add_instr(c, (rn_instr){.opcode = RN_EW_LOAD,
                                        .dtype = (uint8_t)c->operands[input].dtype,
                                        .slot = (uint8_t)input});
}

static int constant(kernel_case *c, double x) {
    return case_add_instr(
        c, (rn_instr){.opcode = RN_EW_CONST, .dtype = RN_F32, .constant = {.f = (float)x}});
}

/* A constant, or an input of one element or of `columns`, that is about `size`. Now and then it is
 * not finite. */
static int parameter(kernel_case *c, double size, int64_t columns) {
    if (case_one_in(c, 2) || c->desc.input_count >= RN_MAX_MAP_INPUTS - 2)
        return constant(c, size);
    int64_t count = case_one_in(c, 3) ? 1 : columns;
    int input = case_add_input(c, RN_F32, count + 1, VALUES_NEAR_ONE);
    float *x = c->inputs[input];
    for (int64_t i = 0; i <= count; i++)
        x[i] = (float)(count > 1 ? x[i] * size : size);
    if (case_one_in(c, 16))
        x[count] = (float[]){NAN, INFINITY, 0}[case_between(c, 0, 2)];
    return load(c, input, (rn_view){1, {0, count > 1}});
}

/* A model's is a whole number, but a program's need not be. */
static double zero_point(kernel_case *c) {
    return (double)case_between(c, -50, 150) + (case_one_in(c, 8) ? 0.5 : 0);
}

static int quantize(kernel_case *c, int x, double zero) {
    rn_dtype dtype = byte_dtype(c);
    if (case_one_in(c, 3))
        x = apply(c, RN_EW_MAX, x, constant(c, (double)case_between(c, -40, 0) / 3));
    if (case_one_in(c, 3))
        x = apply(c, RN_EW_MIN, x, constant(c, (double)case_between(c, -20, 90) / 3));
    if (case_one_in(c, 2))
        x = apply(c, RN_EW_DIV, x, parameter(c, (double)case_between(c, -1, 20) / 8, 1));
    x = apply(c, RN_EW_ROUND, x, x);
    if (!case_one_in(c, 4))
        x = apply(c, RN_EW_ADD, x, parameter(c, zero, 1));
    return cast(c, x, dtype);
}

static int dequantize(kernel_case *c, int x, double zero) {
    x = cast(c, x, RN_F32);
    if (!case_one_in(c, 4))
        x = apply(c, RN_EW_SUB, x, parameter(c, zero, 1));
    return apply(c, RN_EW_MUL, x, parameter(c, (double)case_between(c, 1, 9) / 6, 1));
}

/* Floats of an input that is read densely, which if it has bytes are dequantised. */
static int dense_floats(kernel_case *c, bool has_bytes, int64_t count, rn_view view) {
    count += view.offset;
    if (has_bytes)
        return dequantize(c, load(c, add_bytes(c, byte_dtype(c), count, UNIFORM, 0), view),
                          zero_point(c));
    return load(c, case_add_input(c, RN_F32, count, VALUES_ANY), view);
}

static void store(kernel_case *c, int x, int64_t count) {
    rn_dtype dtype = (rn_dtype)c->code[x].dtype;
    case_add_instr(
        c, (rn_instr){.opcode = RN_EW_STORE, .dtype = (uint8_t)dtype, .args = {(uint8_t)x}});
    case_add_output(c, dtype, count);
}

/* A function of one byte that gives another, and then that one as a float. */
static int activate_bytes(kernel_case *c, int bytes) {
    int x = apply(c, RN_EW_MUL, cast(c, bytes, RN_F32), constant(c, 0.11));
    return cast(c, cast(c, apply(c, RN_EW_MUL, x, apply(c, RN_EW_FLOOR, x, x)), byte_dtype(c)),
                RN_F32);
}

/* Some of the stages that quantised models have, and between them some that are never matched. */
static void add_epilogue(kernel_case *c, int64_t rows, int64_t columns, int64_t k) {
    if (case_one_in(c, 4)) {
        case_add_output(c, RN_I32, rows * columns);
        return;
    }
    int x = case_add_instr(c, (rn_instr){.opcode = RN_EW_LOAD, .dtype = RN_I32});
    if (case_one_in(c, 2))
        x = apply(c, RN_EW_ADD, x,
                  load(c, case_add_input(c, RN_I32, columns, VALUES_ANY), (rn_view){0, {0, 1}}));
    if (case_one_in(c, 12)) {
        store(c, case_one_in(c, 2) ? x : cast(c, x, RN_I64), rows * columns);
        return;
    }
    x = apply(c, RN_EW_MUL, cast(c, x, RN_F32), parameter(c, 0.02 / sqrt((double)k), columns));
    if (case_one_in(c, 2))
        x = apply(c, RN_EW_ADD, x, parameter(c, 3, columns));
    double zero = zero_point(c);
    if (case_one_in(c, 3))
        x = dequantize(c, quantize(c, x, zero), zero + case_one_in(c, 4));
    if (case_one_in(c, 4))
        x = activate_bytes(c, quantize(c, x, zero));
    if (case_one_in(c, 2))
        x = apply(c, RN_EW_ADD, x,
                  dense_floats(c, case_one_in(c, 2), rows * columns,
                               (rn_view){case_between(c, 0, 2), {columns, 1}}));
    if (case_one_in(c, 5))
        x = apply(c, RN_EW_SUB, apply(c, RN_EW_FLOOR, x, x), x);
    store(c, case_one_in(c, 3) ? x : quantize(c, x, zero_point(c)), rows * columns);
}

/* ---- Cases ---- */

/* Returns how many elements the matrices span. */
static int64_t lay_out(kernel_case *c, const rn_shape *batch, int64_t rows, int64_t columns,
                       rn_matrix *out) {
    out->transposed = case_one_in(c, 4);
    out->leading = (out->transposed ? rows : columns) + (case_one_in(c, 4) ? 3 : 0);
    out->batches.offset = case_between(c, 0, 1);
    int64_t span = out->leading * (out->transposed ? columns : rows);
    for (int axis = batch->rank; axis-- > 0;) {
        out->batches.strides[axis] = case_one_in(c, 2) ? span : 0;
        span += out->batches.strides[axis] * (batch->dims[axis] - 1);
    }
    return out->batches.offset + span;
}

void case_integer_product(kernel_case *c, uint64_t seed) {
    case_begin(c, RN_INTEGER_MATMUL, seed);
    rn_matmul_desc *p = &c->desc.matmul;
    p->batch = case_shape(c, case_one_in(c, 3) ? 2 : 0, 6);
    p->m = case_extent(c, 130);
    p->n = case_extent(c, 200);
    p->k = case_extent(c, 300000 / (p->m * p->n + 200));
    p->k = case_one_in(c, 2) ? (p->k + 3) / 4 * 4 : p->k;
    int64_t a_count = lay_out(c, &p->batch, p->m, p->k, &p->a);
    add_factors(c, a_count, lay_out(c, &p->batch, p->k, p->n, &p->b), p->n);
    add_epilogue(c, rn_shape_count(&p->batch) * p->m, p->n, p->k);
}

static rn_window random_window(kernel_case *c, int64_t size, int64_t most_outputs) {
    rn_window w = {.output = case_extent(c, most_outputs),
                   .size = size,
                   .stride = case_extent(c, 3),
                   .dilation = case_one_in(c, 4) ? 2 : 1};
    w.pad_before = case_one_in(c, 2) ? case_between(c, 0, size) : 0;
    int64_t span = (w.output - 1) * w.stride + (size - 1) * w.dilation + 1;
    w.input = span - w.pad_before - (case_one_in(c, 2) ? case_between(c, -1, size) : 0);
    w.input = RN_MAX(w.input, 1);
    return w;
}

static void finish_conv(kernel_case *c, int64_t most_pixels) {
    rn_image_desc *d = &c->desc.image;
    int64_t size = case_one_in(c, 2) ? 3 : case_extent(c, 7);
    d->batch = case_one_in(c, 3) ? 2 : 1;
    d->columns = random_window(c, size, RN_MIN(most_pixels, 70));
    d->rows = random_window(c, case_one_in(c, 4) ? case_extent(c, 4) : size,
                            most_pixels / d->columns.output);
    int64_t k = d->rows.size * d->columns.size * d->channels / d->groups;
    add_factors(c, d->batch * d->rows.input * d->columns.input * d->channels, k * d->out_channels,
                d->out_channels);
    add_epilogue(c, d->batch * d->rows.output * d->columns.output, d->out_channels, k);
}

void case_integer_conv(kernel_case *c, uint64_t seed) {
    case_begin(c, RN_INTEGER_CONV, seed);
    rn_image_desc *d = &c->desc.image;
    d->groups = case_one_in(c, 3) ? case_between(c, 2, 3) : 1;
    d->channels = d->groups * case_extent(c, 40);
    d->out_channels = d->groups * (1 + case_extent(c, 80));
    finish_conv(c, 30000 / (d->channels * d->out_channels + 100));
}

void case_integer_depthwise(kernel_case *c, uint64_t seed) {
    case_begin(c, RN_INTEGER_CONV, seed);
    rn_image_desc *d = &c->desc.image;
    d->groups = d->channels = d->out_channels = 1 + case_extent(c, 400);
    finish_conv(c, 8000 / (d->channels + 10));
}

void case_requantizing_map(kernel_case *c, uint64_t seed) {
    case_begin(c, RN_MAP, seed);
    int64_t count = case_extent(c, 20000);
    rn_view view = {case_between(c, 0, 2), {1}};
    c->desc.map = (rn_shape){1, {count}};
    bool has_bytes = case_one_in(c, 2);
    if (count >= 128 &&
        case_one_in(c, 2)) { /* two images' planes, or their rows, in another order */
        int64_t width = case_between(c, 2, 8), height = count / width + 1;
        c->desc.map = (rn_shape){3, {2, height, width}};
        count = 2 * height * width;
        view = case_one_in(c, 2) ? (rn_view){view.offset, {height * width, 1, height}}
                                 : (rn_view){view.offset, {width, 2 * width, 1}};
    }
    int x = dense_floats(c, has_bytes, count, view);
    if (c->desc.map.rank == 1 && case_one_in(c, 2))
        x = apply(c, RN_EW_ADD, x, dense_floats(c, case_one_in(c, 2), count, view));
    store(c, has_bytes && case_one_in(c, 2) ? x : quantize(c, x, zero_point(c)), count);
}

void case_byte_pool(kernel_case *c, uint64_t seed) {
    case_begin(c, RN_POOL, seed);
    int64_t side = case_between(c, 3, 12), channels = case_extent(c, 100);
    int64_t stride = case_between(c, 1, 2), outputs = (side - 1) / stride + 1;
    rn_window w = {side, outputs, 3, stride, 1, 1};
    rn_dtype dtype = byte_dtype(c);
    c->desc.image = (rn_image_desc){2, channels, channels, 1, w, w, false};
    add_bytes(c, dtype, 2 * side * side * channels, UNIFORM, 0);
    case_add_output(c, dtype, 2 * outputs * outputs * channels);
}
