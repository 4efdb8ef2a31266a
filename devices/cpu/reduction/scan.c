/* Scans (prefix sums and products): sequential along the axis, and vectorised across
 * its columns. */
#include "devices/cpu/reduction/band.h"

enum { SCAN_BAND = 256 };

static const double nanoseconds_per_element = 1;

typedef void scan_function(const rn_axis_desc *axis, void *out, const void *in, int64_t columns);

/* Defines a scan. It is specialised for a single column, whose total then stays in a register. */
#define SCAN(name, type, total_type, identity, operator)                                     \
    RN_CPU_INLINE void name##_columns(rn_axis_desc axis, type *out, const type *in,          \
                                      int64_t columns) {                                     \
        total_type totals[SCAN_BAND];                                                        \
        for (int64_t j = 0; j < columns; j++)                                                \
            totals[j] = identity;                                                            \
        for (int64_t i = 0; i < axis.length; i++) {                                          \
            int64_t at = (axis.reverse ? axis.length - 1 - i : i) * axis.inner;              \
            for (int64_t j = 0; j < columns; j++) {                                          \
                total_type before = totals[j];                                               \
                totals[j] = before operator in[at + j];                                      \
                out[at + j] = (type)(axis.exclusive ? before : totals[j]);                   \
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

/* f64 is left to the reference kernel, which uses compensated summation. */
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
        rn_cpu_band b = rn_cpu_find_band(&desc->axis, SCAN_BAND, i);
        scan(&desc->axis, rn_cpu_element(call->operands[1], b.start, size),
             rn_cpu_element(call->operands[0], b.start, size), b.columns);
    }
    return RN_NO_FAULT;
}

static bool takes_scan(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return scans[desc->operands[0].dtype][0] != NULL;
}

static rn_status prepare_scan(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_kernel_desc *desc = kernel->desc;
    rn_cpu_set_task(kernel, scan_bands, rn_cpu_count_bands(&desc->axis, SCAN_BAND),
                    nanoseconds_per_element * (double)desc->operands[0].count);
    return RN_OK;
}

const rn_cpu_method rn_cpu_scan_method = {"scan", sizeof(rn_cpu_kernel), takes_scan, prepare_scan};
