/* Matrix products of 32- and 64-bit integers, as a plain triple loop that the
 * compiler vectorises. */
#include <string.h>

#include "devices/cpu/gemm/matmul.h"

static const double nanoseconds_per_multiply_add = 0.3;

typedef struct integer_kernel {
    rn_cpu_kernel base;
    rn_cpu_epilogue epilogue;
} integer_kernel;

/* Computes one row of the result. Unsigned arithmetic wraps to the same bits as signed, so it
 * serves both. */
#define INTEGER_ROW(name, type)                                                      \
    static void name(type *out, rn_cpu_strided_2d a, rn_cpu_strided_2d b, int64_t n, \
                     int64_t depth) {                                                \
        memset(out, 0, (size_t)n * sizeof *out);                                     \
        for (int64_t k = 0; k < depth; k++) {                                        \
            const type factor = ((const type *)a.data)[k * a.column];                \
            const type *row = (const type *)b.data + k * b.row;                      \
            for (int64_t j = 0; j < n; j++)                                          \
                out[j] += factor * row[j * b.column];                                \
        }                                                                            \
    }

INTEGER_ROW(row_of_32_bits, uint32_t)
INTEGER_ROW(row_of_64_bits, uint64_t)

/* An item is a row of the result. */
static rn_fault multiply_integers(const rn_cpu_call *call, int64_t first, int64_t end) {
    const integer_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_matmul_desc *product = &desc->matmul;
    size_t size = rn_dtype_size(desc->operands[0].dtype);
    rn_cpu_strided_2d a = rn_cpu_matrix_strides(&product->a),
                      b = rn_cpu_matrix_strides(&product->b);
    for (int64_t i = first; i < end; i++) {
        int64_t batch = i / product->m;
        a.data = rn_cpu_element(
            call->operands[0],
            rn_cpu_matrix_locate(&product->a, &product->batch, batch, i % product->m, 0), size);
        b.data =
            rn_cpu_element(call->operands[1],
                           rn_cpu_matrix_locate(&product->b, &product->batch, batch, 0, 0), size);
        void *out = rn_cpu_element(call->operands[desc->input_count], i * product->n, size);
        if (size == sizeof(uint32_t))
            row_of_32_bits(out, a, b, product->n, product->k);
        else
            row_of_64_bits(out, a, b, product->n, product->k);
    }
    return rn_cpu_epilogue_run(&kernel->epilogue, call,
                               &(rn_cpu_rect){first, end - first, 0, product->n});
}

static bool takes_integers(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    return rn_dtype_in(desc->operands[0].dtype, RN_INTEGERS);
}

static rn_status prepare_integers(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_matmul_desc *product = &kernel->desc->matmul;
    int64_t rows = rn_shape_count(&product->batch) * product->m;
    rn_cpu_set_task(kernel, multiply_integers, rows,
                    nanoseconds_per_multiply_add * (double)(rows * product->n) *
                        (double)product->k);
    return rn_cpu_epilogue_prepare(kernel, product->n, false,
                                   &((integer_kernel *)kernel)->epilogue);
}

const rn_cpu_method rn_cpu_integer_matmul_method = {"integer gemm", sizeof(integer_kernel),
                                                    takes_integers, prepare_integers};
