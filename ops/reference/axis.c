/* Reference kernels that work along one axis: reductions, scans, normalisations and top-k. */
#include <math.h>

#include "ops/reference/families.h"

/* One row of the input: the `length` elements that share an outer and an inner position. */
typedef struct row {
    const rn_kernel_desc *desc;
    void *const *operands;
    rn_dtype dtype;
    int64_t index; /* which row it is */
    int64_t first, length, stride;
} row;

static rn_scalar row_load(const row *r, int64_t i) {
    return rn_core_load(r->desc, r->operands, r->first + i * r->stride);
}

static void row_store(const row *r, int64_t i, rn_scalar value) {
    rn_core_store(r->desc, r->operands, r->first + i * r->stride, value);
}

static rn_status each_row(const rn_kernel_desc *desc, void *const *operands,
                          const rn_axis_desc *axis, void (*visit)(const row *)) {
    row r = {desc, operands, rn_core_input(desc).dtype, 0, 0, axis->length, axis->inner};
    /* A prologue's second output is stored as each element is read, but a search may stop early. */
    for (int64_t i = 0; desc->prologue.length && i < rn_core_input(desc).count; i++)
        rn_reference_prologue(desc, operands, i);
    for (; r.index < axis->outer * axis->inner; r.index++) {
        r.first = r.index / axis->inner * axis->length * axis->inner + r.index % axis->inner;
        visit(&r);
    }
    return RN_OK;
}

/* An accumulator. A float sum also tracks its rounding error, by Neumaier's compensated
 * summation. */
typedef struct accumulator {
    rn_opcode combine;
    rn_dtype dtype;
    rn_scalar value;
    double compensation;
} accumulator;

static void accumulate(accumulator *acc, rn_scalar x) {
    rn_fault none = RN_NO_FAULT;
    rn_scalar before = acc->value;
    acc->value = rn_reference_opcode(acc->combine, acc->dtype, before, x, &none);
    if (acc->combine != RN_EW_ADD || !rn_dtype_in(acc->dtype, RN_FLOATS) || !isfinite(acc->value.f))
        return;
    acc->compensation +=
        fabs(before.f) >= fabs(x.f) ? before.f - acc->value.f + x.f : x.f - acc->value.f + before.f;
}

static rn_scalar total(const accumulator *acc) {
    return acc->compensation != 0 ? (rn_scalar){.f = acc->value.f + acc->compensation} : acc->value;
}

static rn_scalar fold(const row *r, rn_opcode combine) {
    accumulator acc = {combine, r->dtype, row_load(r, 0), 0};
    for (int64_t i = 1; i < r->length; i++)
        accumulate(&acc, row_load(r, i));
    return total(&acc);
}

static void reduce_row(const row *r) {
    rn_core_store(r->desc, r->operands, r->index, fold(r, r->desc->axis.combine));
}

rn_status rn_reference_reduce(const rn_kernel_desc *desc, void *const *operands) {
    return each_row(desc, operands, &desc->axis, reduce_row);
}

static void arg_reduce_row(const row *r) {
    int direction = r->desc->axis.combine == RN_EW_MAX ? 1 : -1;
    int64_t best = 0;
    for (int64_t i = 0; i < r->length; i++) {
        rn_scalar x = row_load(r, i);
        bool is_nan = rn_dtype_in(r->dtype, RN_FLOATS) && isnan(x.f);
        if (is_nan || direction * rn_reference_compare(r->dtype, x, row_load(r, best)) > 0)
            best = i;
        if (is_nan)
            break;
    }
    rn_core_store(r->desc, r->operands, r->index, (rn_scalar){.i = best});
}

rn_status rn_reference_arg_reduce(const rn_kernel_desc *desc, void *const *operands) {
    return each_row(desc, operands, &desc->axis, arg_reduce_row);
}

static void scan_row(const row *r) {
    const rn_axis_desc *axis = &r->desc->axis;
    rn_scalar identity = {.i = axis->combine == RN_EW_MUL};
    accumulator acc = {axis->combine, r->dtype, rn_scalar_cast(identity, RN_I64, r->dtype), 0};
    for (int64_t step = 0; step < r->length; step++) {
        int64_t i = axis->reverse ? r->length - 1 - step : step;
        rn_scalar before = total(&acc);
        accumulate(&acc, row_load(r, i));
        row_store(r, i, axis->exclusive ? before : total(&acc));
    }
}

rn_status rn_reference_scan(const rn_kernel_desc *desc, void *const *operands) {
    return each_row(desc, operands, &desc->axis, scan_row);
}

/* The sum of f(x - shift) over the row. */
static double shifted_sum(const row *r, double (*f)(double), double shift) {
    accumulator sum = {RN_EW_ADD, RN_F64, {.f = 0}, 0};
    for (int64_t i = 0; i < r->length; i++)
        accumulate(&sum, (rn_scalar){.f = f(row_load(r, i).f - shift)});
    return total(&sum).f;
}

static void softmax_row(const row *r) {
    double most = fold(r, RN_EW_MAX).f, sum = shifted_sum(r, exp, most);
    bool logarithm = r->desc->axis.normalization == RN_LOG_SOFTMAX;
    for (int64_t i = 0; i < r->length; i++) {
        double x = row_load(r, i).f - most;
        row_store(r, i, (rn_scalar){.f = logarithm ? x - log(sum) : exp(x) / sum});
    }
}

static double square(double x) {
    return x * x;
}

static void standardize_row(const row *r) {
    bool is_centred = r->desc->axis.normalization == RN_STANDARDIZE;
    double mean = is_centred ? fold(r, RN_EW_ADD).f / (double)r->length : 0;
    double variance = shifted_sum(r, square, mean) / (double)r->length;
    double deviation = sqrt(variance + r->desc->axis.epsilon);
    for (int64_t i = 0; i < r->length; i++)
        row_store(r, i, (rn_scalar){.f = (row_load(r, i).f - mean) / deviation});
}

rn_status rn_reference_normalize(const rn_kernel_desc *desc, void *const *operands) {
    bool standardize = desc->axis.normalization >= RN_STANDARDIZE;
    return each_row(desc, operands, &desc->axis, standardize ? standardize_row : softmax_row);
}

/* An insertion sort that keeps only the first k indices. */
static void top_k_row(const row *r) {
    int64_t k = r->desc->top_k.k;
    int32_t *indices = (int32_t *)r->operands[2] + r->index * k;
    for (int64_t i = 0; i < r->length; i++) {
        rn_scalar x = row_load(r, i);
        int64_t place = RN_MIN(i, k);
        for (; place > 0; place--) {
            if (rn_reference_compare(r->dtype, x, row_load(r, indices[place - 1])) <= 0)
                break;
            if (place < k)
                indices[place] = indices[place - 1];
        }
        if (place < k)
            indices[place] = (int32_t)i;
    }
    for (int64_t i = 0; i < k; i++)
        rn_operand_copy(r->desc, r->operands, 0, r->first + indices[i], r->index * k + i, 1);
}

rn_status rn_reference_top_k(const rn_kernel_desc *desc, void *const *operands) {
    rn_axis_desc rows = {.outer = desc->top_k.rows, .length = desc->top_k.length, .inner = 1};
    return each_row(desc, operands, &rows, top_k_row);
}
