/* Runs a matched requantisation: reads its parameters for a launch, and gives the vector loop the
 * whole tiles that it needs. */
#include "devices/cpu/integer/requantize.h"

#include <math.h>
#include <string.h>

#include "devices/cpu/movement/copy.h"

enum {
    WIDEST_TILE = 32, /* two vectors of AVX-512 */
    EDGE_ROWS = 16
};

typedef struct binding {
    const rn_kernel_desc *desc;
    void *const *operands;
    bool is_finite; /* of every parameter so far */
} binding;

RN_CPU_NOINLINE double read_number(const binding *b, const rn_cpu_parameter *p, double absent) {
    if (!p->is_input)
        return p->is_used ? p->number : absent;
    rn_dtype dtype = b->desc->operands[p->slot].dtype;
    rn_scalar x = rn_scalar_load(dtype, b->operands[p->slot], b->desc->views[p->slot].offset);
    return dtype == RN_F32 ? x.f : (double)x.i;
}

RN_CPU_NOINLINE float read_float(binding *b, const rn_cpu_parameter *p, float absent) {
    float x = (float)read_number(b, p, absent);
    b->is_finite &= isfinite(x) != 0;
    return x;
}

/* Gives `count` elements of 32 bits, from the input if it has one for each column and otherwise all
 * `same`, and zeros after them to fill a tile. */
RN_CPU_NOINLINE void read_columns(const binding *b, const rn_cpu_parameter *p, const void *same,
                                  int64_t column, int64_t count, void *out) {
    const rn_view *view = p->is_input ? &b->desc->views[p->slot] : NULL;
    uint32_t *words = out, word;
    memcpy(&word, same, sizeof word);
    if (view && b->desc->family != RN_MAP && view->strides[1] && (column || count > 1))
        memcpy(words, (const uint32_t *)b->operands[p->slot] + view->offset + column,
               (size_t)count * sizeof word);
    else
        for (int64_t j = 0; j < count; j++)
            words[j] = word;
    for (int64_t j = count; j % WIDEST_TILE; j++)
        words[j] = 0;
}

RN_CPU_NOINLINE const float *read_floats(binding *b, const rn_cpu_parameter *p, int64_t column,
                                         int64_t count, float *out) {
    if (!p->is_used)
        return NULL;
    read_columns(b, p, &(float){(float)read_number(b, p, 0)}, column, count, out);
    int not_finite = 0;
    for (int64_t j = 0; j < count; j++)
        not_finite |= out[j] - out[j] != 0;
    b->is_finite &= !not_finite;
    return out;
}

RN_CPU_NOINLINE rn_cpu_quantizer read_quantizer(binding *b, const rn_cpu_quantizing *q) {
    float lowest = q->dtype == RN_I8 ? INT8_MIN : 0, highest = lowest + UINT8_MAX;
    rn_cpu_quantizer out = {.divisor = read_float(b, &q->divisor, 1),
                            .zero = read_float(b, &q->zero, 0),
                            .low = lowest,
                            .high = highest};
    b->is_finite &= out.divisor != 0;
    if (q->low > -INFINITY)
        out.low = fminf(fmaxf(nearbyintf(q->low / out.divisor) + out.zero, lowest), highest);
    if (q->high < INFINITY)
        out.high = fminf(fmaxf(nearbyintf(q->high / out.divisor) + out.zero, lowest), highest);
    return out;
}

static bool is_small_integer(float x) {
    return fabsf(x) <= UINT8_MAX && x == (float)(int)x;
}

static rn_cpu_rows dense_input(const binding *b, int slot) {
    rn_cpu_rows m = {.data = b->operands[slot], .dtype = b->desc->operands[slot].dtype};
    return rn_cpu_rows_from(m, b->desc->views[slot].offset);
}

rn_cpu_requantization rn_cpu_requantizer_bind(const rn_cpu_requantizer *r, void *const *operands,
                                              int64_t column, int64_t count,
                                              rn_cpu_column_parameters *parameters) {
    binding b = {r->desc, operands, true};
    rn_cpu_requantization job = {.stages = r->stages};
    if (r->desc->family == RN_MAP) {
        job.from = dense_input(&b, r->source);
        job.from.zero = read_float(&b, &r->source_zero, 0);
    } else {
        int32_t offset = (int32_t)read_number(&b, &r->offset, 0);
        read_columns(&b, &r->offset, &offset, column, count, parameters->offsets);
        job.offsets = parameters->offsets;
    }
    job.scales = read_floats(&b, &r->scale, column, count, parameters->scales);
    job.biases = read_floats(&b, &r->bias, column, count, parameters->biases);
    if (r->stages & RN_CPU_ROUNDS) {
        job.rounding = read_quantizer(&b, &r->rounding);
        job.rounded_zero = read_float(&b, &r->rounded.zero, 0);
        job.rounded_scale = read_float(&b, &r->rounded.scale, 1);
    }
    if (r->stages & (RN_CPU_BYTE_RESIDUAL | RN_CPU_FLOAT_RESIDUAL)) {
        job.residual = dense_input(&b, r->residual_slot);
        job.residual.zero = read_float(&b, &r->residual.zero, 0);
        job.residual_scale = read_float(&b, &r->residual.scale, 1);
        /* An infinite residual could meet the opposite infinity. */
        float largest = (fabsf(job.residual.zero) + UINT8_MAX) * job.residual_scale;
        b.is_finite &= job.residual.dtype != RN_F32 && isfinite(largest);
    }
    if (r->stages & RN_CPU_TO_BYTES)
        job.quantizer = read_quantizer(&b, &r->quantizing);
    bool may_be_nan = !b.is_finite || (job.from.data && job.from.dtype == RN_F32);
    if (may_be_nan && r->stages & (RN_CPU_ROUNDS | RN_CPU_TO_BYTES))
        job.stages |= RN_CPU_MAY_BE_NAN;
    bool rounds_simply = !(r->stages & RN_CPU_ROUNDS) || (is_small_integer(job.rounded_zero) &&
                                                          job.rounded_zero == job.rounding.zero);
    if (r->stages & RN_CPU_TO_BYTES && is_small_integer(job.quantizer.zero) && rounds_simply)
        job.stages |= RN_CPU_WHOLE_ZEROS;
    return job;
}

RN_CPU_NOINLINE void copy_rows(rn_cpu_rows to, rn_cpu_rows from, int64_t rows, int64_t columns) {
    size_t size = rn_dtype_size(from.dtype), bytes = (size_t)columns * size;
    for (int64_t i = 0; i < rows; i++)
        rn_cpu_copy_element(rn_cpu_element(to.data, i * to.stride, size),
                            rn_cpu_element(from.data, i * from.stride, size), bytes);
}

/* A matrix like `m` in the buffer, into which some of its rows are copied. */
RN_CPU_NOINLINE rn_cpu_rows buffered(rn_cpu_rows m, void *buffer, int64_t row, int64_t rows,
                                     int64_t column, int64_t columns) {
    rn_cpu_rows copy = {buffer, WIDEST_TILE, m.dtype, m.zero};
    if (!m.data || m.dtype == RN_I32) /* a block of sums is whole tiles */
        return rn_cpu_rows_from(m, row * m.stride + column);
    copy_rows(copy, rn_cpu_rows_from(m, row * m.stride + column), rows, columns);
    return copy;
}

/* The columns that do not fill a tile go through buffers that do. */
static void requantize_edge(const rn_cpu_isa *isa, const rn_cpu_requantization *job, int64_t rows,
                            int64_t column, int64_t columns) {
    float buffers[3][EDGE_ROWS * WIDEST_TILE];
    memset(buffers, 0, 2 * sizeof *buffers);
    rn_cpu_requantization edge = *job;
    edge.offsets = job->offsets ? job->offsets + column : NULL;
    edge.scales = job->scales ? job->scales + column : NULL;
    edge.biases = job->biases ? job->biases + column : NULL;
    edge.to = (rn_cpu_rows){.data = buffers[2], .stride = WIDEST_TILE, .dtype = job->to.dtype};
    for (int64_t row = 0; row < rows; row += EDGE_ROWS) {
        int64_t count = RN_MIN(rows - row, EDGE_ROWS);
        edge.from = buffered(job->from, buffers[0], row, count, column, columns);
        edge.residual = buffered(job->residual, buffers[1], row, count, column, columns);
        isa->requantize(&edge, count, columns);
        copy_rows(rn_cpu_rows_from(job->to, row * job->to.stride + column), edge.to, count,
                  columns);
    }
}

void rn_cpu_requantize(const rn_cpu_isa *isa, const rn_cpu_requantization *job, int64_t rows,
                       int64_t columns) {
    int64_t left = columns & (2 * isa->f32_gemm.lanes - 1), whole = columns - left;
    if (whole)
        isa->requantize(job, rows, whole);
    if (left)
        requantize_edge(isa, job, rows, whole, left);
}
