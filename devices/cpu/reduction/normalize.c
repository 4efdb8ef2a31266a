/* Softmax and the normalisations: divides them into bands for the loops of simd/reduction.h.
 *
 * A band may be staged: copied into the thread's workspace, normalised there, and copied out. That
 * is where halves become f32, and where lines that would crowd the cache are brought together. */
#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/movement/copy.h"
#include "devices/cpu/reduction/band.h"

enum {
    BAND = 16,
    STAGED_BAND = 64,
    MOST_STAGED_LINES = 4096, /* of f32 and f64, which with more would not fit in an L2 cache */
    SHORT_ROW = 8,            /* rows up to this long are transposed */
    MIN_TRANSPOSED_ROWS = 4 /* transposing a lone row of eight took 90 ns longer than leaving it */
};

static const double nanoseconds_per_element = 1, nanoseconds_per_transposed_element = 2;

typedef struct normalize_kernel {
    rn_cpu_kernel base;
    size_t size, wide_size; /* of an element in memory, and as it is computed */
    rn_cpu_cast widen, narrow;
} normalize_kernel;

static void normalize(const normalize_kernel *kernel, const rn_axis_desc *axis, void *out,
                      const void *x, int64_t columns) {
    kernel->base.isa->normalize[kernel->wide_size == sizeof(double)](axis, out, x, columns);
}

static rn_fault normalize_bands(const rn_cpu_call *call, int64_t first, int64_t end) {
    const normalize_kernel *kernel = call->kernel;
    const rn_axis_desc *axis = &kernel->base.desc->axis;
    for (int64_t i = first; i < end; i++) {
        rn_cpu_band b = rn_cpu_find_band(axis, BAND, i);
        normalize(kernel, axis, rn_cpu_element(call->operands[1], b.start, kernel->size),
                  rn_cpu_element(call->operands[0], b.start, kernel->size), b.columns);
    }
    return RN_NO_FAULT;
}

static void cast_lines(const rn_cpu_cast *cast, rn_cpu_strided_2d to, rn_cpu_strided_2d from,
                       int64_t lines, int64_t columns) {
    bool is_dense = to.row == from.row;
    for (int64_t i = 0; i < (is_dense ? 1 : lines); i++)
        rn_cpu_cast_run(cast, rn_cpu_element(to.data, i * to.row, cast->to_size),
                        rn_cpu_element(from.data, i * from.row, cast->from_size),
                        is_dense ? lines * columns : columns);
}

static rn_fault normalize_staged_bands(const rn_cpu_call *call, int64_t first, int64_t end) {
    const normalize_kernel *kernel = call->kernel;
    const rn_axis_desc *axis = &kernel->base.desc->axis;
    rn_axis_desc dense = *axis;
    for (int64_t i = first; i < end; i++) {
        rn_cpu_band b = rn_cpu_find_band(axis, STAGED_BAND, i);
        rn_cpu_strided_2d staged = {call->workspace, b.columns, 1};
        rn_cpu_strided_2d band = {rn_cpu_element(call->operands[0], b.start, kernel->size),
                                  axis->inner, 1};
        dense.inner = b.columns;
        cast_lines(&kernel->widen, staged, band, axis->length, b.columns);
        normalize(kernel, &dense, staged.data, staged.data, b.columns);
        band.data = rn_cpu_element(call->operands[1], b.start, kernel->size);
        cast_lines(&kernel->narrow, band, staged, axis->length, b.columns);
    }
    return RN_NO_FAULT;
}

/* A short row would fill little of a vector. So an item is a band of rows, which is transposed to
 * put one row in each lane. */
static rn_fault normalize_short_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const normalize_kernel *kernel = call->kernel;
    rn_axis_desc axis = kernel->base.desc->axis;
    double rows[SHORT_ROW * BAND], lanes[SHORT_ROW * BAND];
    rn_cpu_strided_2d by_row = {rows, 1, axis.length}, by_lane = {lanes, BAND, 1};
    axis.inner = BAND;
    for (int64_t row = first * BAND; row < end * BAND; row += BAND) {
        int64_t count = RN_MIN(axis.outer - row, BAND), at = row * axis.length;
        rn_cpu_cast_run(&kernel->widen, rows, rn_cpu_element(call->operands[0], at, kernel->size),
                        count * axis.length);
        rn_cpu_copy_2d(kernel->base.isa, kernel->wide_size, by_lane, by_row, axis.length, count);
        normalize(kernel, &axis, lanes, lanes, count);
        rn_cpu_copy_2d(kernel->base.isa, kernel->wide_size, by_row, by_lane, axis.length, count);
        rn_cpu_cast_run(&kernel->narrow, rn_cpu_element(call->operands[1], at, kernel->size), rows,
                        count * axis.length);
    }
    return RN_NO_FAULT;
}

static rn_status prepare_normalize(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    normalize_kernel *kernel = (normalize_kernel *)base;
    const rn_axis_desc *axis = &base->desc->axis;
    rn_dtype dtype = base->desc->operands[0].dtype, wide = dtype == RN_F64 ? RN_F64 : RN_F32;
    kernel->size = rn_dtype_size(dtype);
    kernel->wide_size = rn_dtype_size(wide);
    kernel->widen = rn_cpu_cast_find(base->isa, dtype, wide);
    kernel->narrow = rn_cpu_cast_find(base->isa, wide, dtype);
    /* The two ways round differently, so a few rows that are part of a larger tensor go its way. */
    bool are_few = axis->outer < MIN_TRANSPOSED_ROWS && !base->mode.is_tile;
    bool is_crowded = axis->inner % (2 * STAGED_BAND) == 0 && axis->length > STAGED_BAND &&
                      axis->length <= MOST_STAGED_LINES;
    double count = (double)base->desc->operands[0].count;
    if (axis->inner == 1 && axis->length <= SHORT_ROW && !are_few) {
        rn_cpu_set_task(base, normalize_short_rows, rn_cpu_divide_up(axis->outer, BAND),
                        nanoseconds_per_transposed_element * count);
    } else if (dtype != wide || is_crowded) {
        base->workspace_bytes =
            (size_t)(axis->length * RN_MIN(axis->inner, STAGED_BAND)) * kernel->wide_size;
        rn_cpu_set_task(base, normalize_staged_bands, rn_cpu_count_bands(axis, STAGED_BAND),
                        nanoseconds_per_element * count);
    } else {
        rn_cpu_set_task(base, normalize_bands, rn_cpu_count_bands(axis, BAND),
                        nanoseconds_per_element * count);
    }
    return RN_OK;
}

const rn_cpu_method rn_cpu_normalize_method = {"normalize", sizeof(normalize_kernel), NULL,
                                               prepare_normalize};
