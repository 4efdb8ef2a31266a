/* Softmax and the normalisations of f32: divides them into bands for the loops
 * of simd/reduction.h. */
#include "devices/cpu/movement/copy.h"
#include "devices/cpu/reduction/band.h"

enum {
    NORMALIZE_BAND = 16,
    SHORT_ROW = 8,          /* rows up to this long are transposed */
    MIN_TRANSPOSED_ROWS = 4 /* transposing a lone row of eight took 90 ns longer than leaving it */
};

static const double nanoseconds_per_element = 1, nanoseconds_per_transposed_element = 2;

static rn_fault normalize_bands(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_kernel *kernel = call->kernel;
    for (int64_t i = first; i < end; i++) {
        rn_cpu_band b = rn_cpu_find_band(&kernel->desc->axis, NORMALIZE_BAND, i);
        kernel->isa->normalize(&kernel->desc->axis, (float *)call->operands[1] + b.start,
                               (const float *)call->operands[0] + b.start, b.columns);
    }
    return RN_NO_FAULT;
}

/* A short row would fill little of a vector. So an item is a band of rows, which is transposed to
 * put one row in each lane. */
static rn_fault normalize_short_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_kernel *kernel = call->kernel;
    rn_axis_desc axis = kernel->desc->axis;
    float x[SHORT_ROW * NORMALIZE_BAND], y[SHORT_ROW * NORMALIZE_BAND];
    axis.inner = NORMALIZE_BAND;
    for (int64_t row = first * NORMALIZE_BAND; row < end * NORMALIZE_BAND; row += NORMALIZE_BAND) {
        int64_t rows = RN_MIN(axis.outer - row, NORMALIZE_BAND), at = row * axis.length;
        rn_cpu_strided_2d from = {(float *)call->operands[0] + at, 1, axis.length};
        rn_cpu_strided_2d to = {(float *)call->operands[1] + at, 1, axis.length};
        rn_cpu_copy_2d(kernel->isa, sizeof *x, (rn_cpu_strided_2d){x, axis.inner, 1}, from,
                       axis.length, rows);
        kernel->isa->normalize(&axis, y, x, rows);
        rn_cpu_copy_2d(kernel->isa, sizeof *y, to, (rn_cpu_strided_2d){y, axis.inner, 1},
                       axis.length, rows);
    }
    return RN_NO_FAULT;
}

static bool takes_f32(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return desc->operands[0].dtype == RN_F32;
}

static rn_status prepare_normalize(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_axis_desc *axis = &kernel->desc->axis;
    /* The two ways round differently, so a few rows that are part of a larger tensor go its way. */
    bool are_few = axis->outer < MIN_TRANSPOSED_ROWS && !kernel->mode.is_tile;
    double count = (double)kernel->desc->operands[0].count;
    if (axis->inner > 1 || axis->length > SHORT_ROW || are_few)
        rn_cpu_set_task(kernel, normalize_bands, rn_cpu_count_bands(axis, NORMALIZE_BAND),
                        nanoseconds_per_element * count);
    else
        rn_cpu_set_task(kernel, normalize_short_rows, rn_cpu_divide_up(axis->outer, NORMALIZE_BAND),
                        nanoseconds_per_transposed_element * count);
    return RN_OK;
}

const rn_cpu_method rn_cpu_normalize_method = {"normalize", sizeof(rn_cpu_kernel), takes_f32,
                                               prepare_normalize};
