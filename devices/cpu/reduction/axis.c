/* Scans and normalisations. An item is a band of adjacent columns of one [length, inner] matrix. */
#include "devices/cpu/movement/copy.h"

enum { SCAN_BAND = 256, NORMALIZE_BAND = 16, SHORT_ROW = 8, LEAST_TURNED_ROWS = 4 };

typedef struct band {
    int64_t start, columns;
} band;

static band find_band(const rn_axis_desc *axis, int64_t width, int64_t index) {
    if (axis->inner <= width)
        return (band){index * axis->length * axis->inner, axis->inner};
    int64_t across = rn_cpu_divide_up(axis->inner, width), column = index % across * width;
    return (band){index / across * axis->length * axis->inner + column,
                  RN_MIN(axis->inner - column, width)};
}

static void share_bands(rn_cpu_kernel *kernel, rn_cpu_task *task, int64_t width) {
    const rn_axis_desc *axis = &kernel->desc->axis;
    rn_cpu_set_task(kernel, task, axis->outer * rn_cpu_divide_up(axis->inner, width),
                    (double)kernel->desc->operands[0].count);
}

typedef void scan_function(const rn_axis_desc *axis, void *out, const void *in, int64_t columns);

/* A single column keeps its running result in a register. */
#define SCAN(name, type, running_type, identity, operator)                                   \
    RN_CPU_INLINE void name##_columns(rn_axis_desc axis, type *out, const type *in,          \
                                      int64_t columns) {                                     \
        running_type running[SCAN_BAND];                                                     \
        for (int64_t j = 0; j < columns; j++)                                                \
            running[j] = identity;                                                           \
        for (int64_t i = 0; i < axis.length; i++) {                                          \
            int64_t at = (axis.reverse ? axis.length - 1 - i : i) * axis.inner;              \
            for (int64_t j = 0; j < columns; j++) {                                          \
                running_type before = running[j];                                            \
                running[j] = before operator in[at + j];                                     \
                out[at + j] = (type)(axis.exclusive ? before : running[j]);                  \
            }                                                                                \
        }                                                                                    \
    }                                                                                        \
    static void name(const rn_axis_desc *axis, void *out, const void *in, int64_t columns) { \
        if (columns == 1)                                                                    \
            name##_columns(*axis, out, in, 1);                                               \
        else                                                                                 \
            name##_columns(*axis, out, in, columns);                                         \
    }

SCAN(add_f32, float, double, 0, +)
SCAN(multiply_f32, float, double, 1, *)
SCAN(add_32_bits, uint32_t, uint32_t, 0, +)
SCAN(multiply_32_bits, uint32_t, uint32_t, 1, *)
SCAN(add_64_bits, uint64_t, uint64_t, 0, +)
SCAN(multiply_64_bits, uint64_t, uint64_t, 1, *)

/* f64 is left to the reference, which compensates its sums. */
static scan_function *const scans[RN_BOOL + 1][2] = {
    [RN_F32] = {add_f32, multiply_f32},         [RN_I32] = {add_32_bits, multiply_32_bits},
    [RN_U32] = {add_32_bits, multiply_32_bits}, [RN_I64] = {add_64_bits, multiply_64_bits},
    [RN_U64] = {add_64_bits, multiply_64_bits},
};

static rn_fault scan_bands(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    scan_function *scan = scans[desc->operands[0].dtype][desc->axis.combine == RN_EW_MUL];
    size_t size = rn_dtype_size(desc->operands[0].dtype);
    for (int64_t i = first; i < end; i++) {
        band b = find_band(&desc->axis, SCAN_BAND, i);
        scan(&desc->axis, rn_cpu_element(call->operands[1], b.start, size),
             rn_cpu_element(call->operands[0], b.start, size), b.columns);
    }
    return RN_NO_FAULT;
}

static bool takes_scan(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu, (void)constants;
    return scans[desc->operands[0].dtype][0] != NULL;
}

static rn_status prepare_scan(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    share_bands(kernel, scan_bands, SCAN_BAND);
    return RN_OK;
}

const rn_cpu_method rn_cpu_scan_method = {"scan", sizeof(rn_cpu_kernel), takes_scan, prepare_scan};

static rn_fault normalize_bands(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_kernel *kernel = call->kernel;
    for (int64_t i = first; i < end; i++) {
        band b = find_band(&kernel->desc->axis, NORMALIZE_BAND, i);
        kernel->isa->normalize(&kernel->desc->axis, (float *)call->operands[1] + b.start,
                               (const float *)call->operands[0] + b.start, b.columns);
    }
    return RN_NO_FAULT;
}

/* A short row would fill little of a vector, so an item is a band of rows, turned into columns. */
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
    (void)cpu, (void)constants;
    return desc->operands[0].dtype == RN_F32;
}

static rn_status prepare_normalize(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_axis_desc *axis = &kernel->desc->axis;
    /* A slice of more rows must not be summed differently for being few. */
    bool are_few = axis->outer < LEAST_TURNED_ROWS && !kernel->desc->is_for_one_thread;
    if (axis->inner > 1 || axis->length > SHORT_ROW || are_few)
        share_bands(kernel, normalize_bands, NORMALIZE_BAND);
    else
        rn_cpu_set_task(kernel, normalize_short_rows, rn_cpu_divide_up(axis->outer, NORMALIZE_BAND),
                        2 * (double)kernel->desc->operands[0].count);
    return RN_OK;
}

const rn_cpu_method rn_cpu_normalize_method = {"normalize", sizeof(rn_cpu_kernel), takes_f32,
                                               prepare_normalize};
