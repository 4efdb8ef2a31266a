/* Reference kernels that work along one axis: reductions, scans, normalisations and top-k. */
#include <math.h>

#include "ops/reference/families.h"

/* The `length` elements of the input that share an outer and an inner position. */
typedef struct lane {
    const rn_kernel_desc *desc;
    void *const *operands;
    rn_dtype dtype;
    int64_t index; /* among the lanes */
    int64_t first, length, stride;
} lane;

static rn_scalar lane_load(const lane *l, int64_t i) {
    return rn_operand_load(l->desc, l->operands, 0, l->first + i * l->stride);
}

static void lane_store(const lane *l, int64_t i, rn_scalar value) {
    rn_output_store(l->desc, l->operands, 0, l->first + i * l->stride, value);
}

static rn_status each_lane(const rn_kernel_desc *desc, void *const *operands,
                           const rn_axis_desc *axis, void (*visit)(const lane *)) {
    lane l = {desc, operands, desc->operands[0].dtype, 0, 0, axis->length, axis->inner};
    for (; l.index < axis->outer * axis->inner; l.index++) {
        l.first = l.index / axis->inner * axis->length * axis->inner + l.index % axis->inner;
        visit(&l);
    }
    return RN_OK;
}

/* A running result. A float sum also keeps what rounding has dropped, as Neumaier's does. */
typedef struct running {
    rn_opcode combine;
    rn_dtype dtype;
    rn_scalar value;
    double dropped;
} running;

static void take(running *r, rn_scalar x) {
    rn_fault none = RN_NO_FAULT;
    rn_scalar before = r->value;
    r->value = rn_reference_opcode(r->combine, r->dtype, before, x, &none);
    if (r->combine != RN_EW_ADD || !rn_dtype_in(r->dtype, RN_FLOATS) || !isfinite(r->value.f))
        return;
    r->dropped +=
        fabs(before.f) >= fabs(x.f) ? before.f - r->value.f + x.f : x.f - r->value.f + before.f;
}

static rn_scalar total(const running *r) {
    return r->dropped != 0 ? (rn_scalar){.f = r->value.f + r->dropped} : r->value;
}

static rn_scalar fold(const lane *l, rn_opcode combine) {
    running r = {combine, l->dtype, lane_load(l, 0), 0};
    for (int64_t i = 1; i < l->length; i++)
        take(&r, lane_load(l, i));
    return total(&r);
}

static void reduce_lane(const lane *l) {
    rn_output_store(l->desc, l->operands, 0, l->index, fold(l, l->desc->axis.combine));
}

rn_status rn_reference_reduce(const rn_kernel_desc *desc, void *const *operands) {
    return each_lane(desc, operands, &desc->axis, reduce_lane);
}

static void arg_reduce_lane(const lane *l) {
    int direction = l->desc->axis.combine == RN_EW_MAX ? 1 : -1;
    int64_t best = 0;
    for (int64_t i = 0; i < l->length; i++) {
        rn_scalar x = lane_load(l, i);
        bool is_nan = rn_dtype_in(l->dtype, RN_FLOATS) && isnan(x.f);
        if (is_nan || direction * rn_reference_compare(l->dtype, x, lane_load(l, best)) > 0)
            best = i;
        if (is_nan)
            break;
    }
    rn_output_store(l->desc, l->operands, 0, l->index, (rn_scalar){.i = best});
}

rn_status rn_reference_arg_reduce(const rn_kernel_desc *desc, void *const *operands) {
    return each_lane(desc, operands, &desc->axis, arg_reduce_lane);
}

static void scan_lane(const lane *l) {
    const rn_axis_desc *axis = &l->desc->axis;
    rn_scalar identity = {.i = axis->combine == RN_EW_MUL};
    running r = {axis->combine, l->dtype, rn_scalar_cast(identity, RN_I64, l->dtype), 0};
    for (int64_t step = 0; step < l->length; step++) {
        int64_t i = axis->reverse ? l->length - 1 - step : step;
        rn_scalar before = total(&r);
        take(&r, lane_load(l, i));
        lane_store(l, i, axis->exclusive ? before : total(&r));
    }
}

rn_status rn_reference_scan(const rn_kernel_desc *desc, void *const *operands) {
    return each_lane(desc, operands, &desc->axis, scan_lane);
}

/* The sum of f(x - shift) over the lane. */
static double shifted_sum(const lane *l, double (*f)(double), double shift) {
    running sum = {RN_EW_ADD, RN_F64, {.f = 0}, 0};
    for (int64_t i = 0; i < l->length; i++)
        take(&sum, (rn_scalar){.f = f(lane_load(l, i).f - shift)});
    return total(&sum).f;
}

static void softmax_lane(const lane *l) {
    double most = fold(l, RN_EW_MAX).f, sum = shifted_sum(l, exp, most);
    bool logarithm = l->desc->axis.normalization == RN_LOG_SOFTMAX;
    for (int64_t i = 0; i < l->length; i++) {
        double x = lane_load(l, i).f - most;
        lane_store(l, i, (rn_scalar){.f = logarithm ? x - log(sum) : exp(x) / sum});
    }
}

static double square(double x) {
    return x * x;
}

static void standardize_lane(const lane *l) {
    bool is_centred = l->desc->axis.normalization == RN_STANDARDIZE;
    double mean = is_centred ? fold(l, RN_EW_ADD).f / (double)l->length : 0;
    double variance = shifted_sum(l, square, mean) / (double)l->length;
    double deviation = sqrt(variance + l->desc->axis.epsilon);
    for (int64_t i = 0; i < l->length; i++)
        lane_store(l, i, (rn_scalar){.f = (lane_load(l, i).f - mean) / deviation});
}

rn_status rn_reference_normalize(const rn_kernel_desc *desc, void *const *operands) {
    bool standardize = desc->axis.normalization >= RN_STANDARDIZE;
    return each_lane(desc, operands, &desc->axis, standardize ? standardize_lane : softmax_lane);
}

/* An insertion sort that keeps only the first k indices. */
static void top_k_lane(const lane *l) {
    int64_t k = l->desc->top_k.k;
    int32_t *indices = (int32_t *)l->operands[2] + l->index * k;
    for (int64_t i = 0; i < l->length; i++) {
        rn_scalar x = lane_load(l, i);
        int64_t place = RN_MIN(i, k);
        for (; place > 0; place--) {
            if (rn_reference_compare(l->dtype, x, lane_load(l, indices[place - 1])) <= 0)
                break;
            if (place < k)
                indices[place] = indices[place - 1];
        }
        if (place < k)
            indices[place] = (int32_t)i;
    }
    for (int64_t i = 0; i < k; i++)
        rn_operand_copy(l->desc, l->operands, 0, l->first + indices[i], l->index * k + i, 1);
}

rn_status rn_reference_top_k(const rn_kernel_desc *desc, void *const *operands) {
    rn_axis_desc rows = {.outer = desc->top_k.rows, .length = desc->top_k.length, .inner = 1};
    return each_lane(desc, operands, &rows, top_k_lane);
}
