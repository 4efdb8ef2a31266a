/* Scans (prefix sums and products): sequential along the axis, and vectorised across
 * its columns. */
#include "devices/cpu/movement/copy.h"
#include "devices/cpu/reduction/band.h"

enum { SCAN_BAND = 256 };

static const double nanoseconds_per_element = 1;

typedef void scan_function(void *out, const void *in, int64_t lines, int64_t step, int64_t columns);

/* Each step combines x into a running total, and gives that. Only f64 sums use `error`. */
#define ADD(total, error, x) ((total) += (x))
#define MULTIPLY(total, error, x) ((total) *= (x))
#define ADD_EXACTLY(total, error, x) add_exactly(&(total), &(error), x)

/* Compensated summation, with Knuth's two-sum for the error of each addition. */
RN_CPU_INLINE double add_exactly(double *total, double *error, double x) {
    double sum = *total + x, added = sum - *total;
    *error += (*total - (sum - added)) + (x - added);
    *total = sum;
    return *error == *error ? sum + *error : sum;
}

/* Defines an inclusive scan of lines that are `step` apart. A single column's total stays in a
 * register. */
#define SCAN(name, type, total_type, identity, combine)                                         \
    static void name(void *out, const void *in, int64_t lines, int64_t step, int64_t columns) { \
        type *to = out;                                                                         \
        const type *from = in;                                                                  \
        total_type total = identity, error = 0, totals[SCAN_BAND], errors[SCAN_BAND];           \
        if (columns == 1) {                                                                     \
            for (int64_t at = 0; at != lines * step; at += step)                                \
                to[at] = (type)combine(total, error, from[at]);                                 \
            return;                                                                             \
        }                                                                                       \
        for (int64_t j = 0; j < columns; j++) {                                                 \
            totals[j] = total;                                                                  \
            errors[j] = error;                                                                  \
        }                                                                                       \
        for (int64_t at = 0; at != lines * step; at += step)                                    \
            RN_CPU_INDEPENDENT for (int64_t j = 0; j < columns; j++) {                          \
                to[at + j] = (type)combine(totals[j], errors[j], from[at + j]);                 \
            }                                                                                   \
        (void)errors;                                                                           \
    }

SCAN(add_f32, float, double, 0, ADD)
SCAN(multiply_f32, float, double, 1, MULTIPLY)
SCAN(add_f64, double, double, 0, ADD_EXACTLY)
SCAN(multiply_f64, double, double, 1, MULTIPLY)
SCAN(add_32_bits, uint32_t, uint32_t, 0, ADD)
SCAN(multiply_32_bits, uint32_t, uint32_t, 1, MULTIPLY)
SCAN(add_64_bits, uint64_t, uint64_t, 0, ADD)
SCAN(multiply_64_bits, uint64_t, uint64_t, 1, MULTIPLY)

/* By whether the dtype is a float, whether it has 64 bits, and whether the scan multiplies. */
static scan_function *const scans[2][2][2] = {
    {{add_32_bits, multiply_32_bits}, {add_64_bits, multiply_64_bits}},
    {{add_f32, multiply_f32}, {add_f64, multiply_f64}},
};

/* An exclusive scan is an inclusive one that is stored one line later, after the identity. */
static rn_fault scan_bands(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_kernel *kernel = call->kernel;
    const rn_axis_desc *axis = &kernel->desc->axis;
    rn_dtype dtype = kernel->desc->operands[0].dtype;
    size_t size = rn_dtype_size(dtype);
    bool multiplies = axis->combine == RN_EW_MUL;
    scan_function *scan = scans[rn_dtype_in(dtype, RN_FLOATS)][size == 8][multiplies];
    int64_t step = axis->reverse ? -axis->inner : axis->inner;
    uint64_t identity;
    rn_scalar_store(dtype, &identity, 0,
                    rn_scalar_cast((rn_scalar){.i = multiplies}, RN_I64, dtype));
    for (int64_t i = first; i < end; i++) {
        rn_cpu_band b = rn_cpu_find_band(axis, SCAN_BAND, i);
        int64_t at = b.start + (axis->reverse ? (axis->length - 1) * axis->inner : 0);
        void *out = rn_cpu_element(call->operands[1], at, size);
        if (axis->exclusive)
            rn_cpu_copy_2d(kernel->isa, size, (rn_cpu_strided_2d){out, 0, 1},
                           (rn_cpu_strided_2d){&identity, 0, 0}, 1, b.columns);
        if (axis->length > axis->exclusive)
            scan(rn_cpu_element(out, axis->exclusive * step, size),
                 rn_cpu_element(call->operands[0], at, size), axis->length - axis->exclusive, step,
                 b.columns);
    }
    return RN_NO_FAULT;
}

static rn_status prepare_scan(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_kernel_desc *desc = kernel->desc;
    rn_cpu_set_task(kernel, scan_bands, rn_cpu_count_bands(&desc->axis, SCAN_BAND),
                    nanoseconds_per_element * (double)desc->operands[0].count);
    return RN_OK;
}

const rn_cpu_method rn_cpu_scan_method = {"scan", sizeof(rn_cpu_kernel), NULL, prepare_scan};
