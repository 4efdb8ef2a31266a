/* Argmax and argmin, by a linear search through keys. */
#include <math.h>

#include "devices/cpu/reduction/band.h"
#include "devices/cpu/reduction/keys.h"

enum {
    BAND = 256,
    MIN_VECTOR_COLUMNS = 8, /* fewer are searched one by one */
    MIN_F32_ROW = 16        /* a shorter one does not repay two passes */
};

static const double nanoseconds_per_element = 0.5;

/* Two vector passes: one finds the best value, and one finds where it first occurs. */
static int64_t best_in_f32_row(const rn_cpu_keyed_kernel *kernel, const float *x) {
    const rn_axis_desc *axis = &kernel->base.desc->axis;
    const rn_cpu_isa *isa = kernel->base.isa;
    float sign = kernel->format.flip ? -1 : 1;
    float best = (float)isa->reduce_row[false](axis->combine, x, axis->length);
    if (!isnan(best))
        return isa->find_not_less(x, axis->length, sign, sign * best);
    int64_t i = 0;
    while (!isnan(x[i]))
        i++;
    return i;
}

static void search_column(int64_t *best, int64_t *place, const int64_t *keys, int64_t stride,
                          int64_t first, int64_t end) {
    int64_t greatest = *best, found = *place;
    for (int64_t line = first; line < end; line++, keys += stride) {
        found = *keys > greatest ? line : found;
        greatest = RN_MAX(*keys, greatest);
    }
    *best = greatest;
    *place = found;
}

static void best_in_band(const rn_cpu_keyed_kernel *kernel, int64_t *out, const void *x,
                         int64_t columns) {
    const rn_axis_desc *axis = &kernel->base.desc->axis;
    int64_t best[BAND], keys[RN_CPU_CHUNK];
    for (int64_t j = 0; j < columns; j++) {
        best[j] = INT64_MIN;
        out[j] = 0;
    }
    int64_t at_once = columns == axis->inner ? RN_CPU_CHUNK / (int)columns : 1;
    for (int64_t first = 0; first < axis->length; first += at_once) {
        int64_t end = RN_MIN(first + at_once, axis->length);
        rn_cpu_load_keys(kernel, keys, x, first * axis->inner, (end - first) * columns);
        for (int64_t j = 0; columns < MIN_VECTOR_COLUMNS && j < columns; j++)
            search_column(best + j, out + j, keys + j, columns, first, end);
        for (int64_t line = first; columns >= MIN_VECTOR_COLUMNS && line < end; line++)
            kernel->base.isa->portable->keep_greater(best, out, keys + (line - first) * columns,
                                                     columns, line);
    }
}

/* An item is a band of adjacent columns of one [length, inner] matrix. */
static rn_fault find_best(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_keyed_kernel *kernel = call->kernel;
    const rn_axis_desc *axis = &kernel->base.desc->axis;
    int64_t across = rn_cpu_divide_up(axis->inner, BAND);
    int64_t *out =
        (int64_t *)call->operands[1] + first / across * axis->inner + first % across * BAND;
    for (int64_t i = first; i < end; i++) {
        rn_cpu_band b = rn_cpu_find_band(axis, BAND, i);
        const void *x = rn_cpu_element(call->operands[0], b.start, kernel->format.size);
        if (kernel->is_f32 && axis->inner == 1 && axis->length >= MIN_F32_ROW)
            *out = best_in_f32_row(kernel, x);
        else
            best_in_band(kernel, out, x, b.columns);
        out += b.columns;
    }
    return RN_NO_FAULT;
}

static rn_status prepare_arg_reduce(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_axis_desc *axis = &kernel->desc->axis;
    rn_cpu_describe_keys(kernel, axis->combine == RN_EW_MIN);
    rn_cpu_set_task(kernel, find_best, rn_cpu_count_bands(axis, BAND),
                    nanoseconds_per_element * (double)kernel->desc->operands[0].count);
    return RN_OK;
}

const rn_cpu_method rn_cpu_arg_reduce_method = {"arg-reduce", sizeof(rn_cpu_keyed_kernel), NULL,
                                                prepare_arg_reduce};
