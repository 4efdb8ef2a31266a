/* Batches of tiny matrix products, such as of rotations. Setting up the GEMM for one takes 100 ns,
 * in which plain loops do a hundred multiply-adds. */
#include "devices/cpu/gemm/matmul.h"

enum { MAX_MULTIPLY_ADDS = 100, MAX_COLUMNS = 7, COLUMNS_AT_ONCE = 2 };

static const double nanoseconds_per_product = 4, nanoseconds_per_multiply_add = 0.5;

typedef struct tiny_kernel {
    rn_cpu_kernel base;
    rn_matmul_desc product; /* simplified */
    rn_cpu_epilogue epilogue;
} tiny_kernel;

/* Multiplies `count` neighbours along the last axis of the batch. An odd last column is computed
 * twice. */
#define AS_RUN(real)                                                                              \
    static void multiply_##real(const rn_matmul_desc *source, real *out, const real *a,           \
                                const real *b, int64_t count) {                                   \
        const int64_t m = source->m, n = source->n, k = source->k, last = source->batch.rank - 1; \
        const int64_t a_step = source->a.batches.strides[last];                                   \
        const int64_t b_step = source->b.batches.strides[last];                                   \
        const rn_cpu_strided_2d left = rn_cpu_matrix_strides(&source->a);                         \
        const rn_cpu_strided_2d right = rn_cpu_matrix_strides(&source->b);                        \
        for (int64_t at = 0; at < count; at++) {                                                  \
            for (int64_t i = 0; i < m; i++, out += n) {                                           \
                const real *row = a + at * a_step + i * left.row, *matrix = b + at * b_step;      \
                for (int64_t j = 0; j < n; j += COLUMNS_AT_ONCE) {                                \
                    int64_t next = RN_MIN(j + 1, n - 1);                                          \
                    real first = 0, second = 0;                                                   \
                    for (int64_t d = 0; d < k; d++) {                                             \
                        real x = row[d * left.column];                                            \
                        first += x * matrix[d * right.row + j * right.column];                    \
                        second += x * matrix[d * right.row + next * right.column];                \
                    }                                                                             \
                    out[j] = first;                                                               \
                    out[next] = second;                                                           \
                }                                                                                 \
            }                                                                                     \
        }                                                                                         \
    }

AS_RUN(float)
AS_RUN(double)

/* An item is one product. */
static rn_fault multiply_products(const rn_cpu_call *call, int64_t first, int64_t end) {
    const tiny_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_matmul_desc *p = &kernel->product;
    size_t size = rn_dtype_size(desc->operands[0].dtype);
    int64_t length = p->batch.dims[p->batch.rank - 1];
    for (int64_t at = first, count; at < end; at += count) {
        count = RN_MIN(end - at, length - at % length);
        const void *a =
            rn_cpu_element(call->operands[0], rn_view_position(&p->a.batches, &p->batch, at), size);
        const void *b =
            rn_cpu_element(call->operands[1], rn_view_position(&p->b.batches, &p->batch, at), size);
        void *out = rn_cpu_element(call->operands[desc->input_count], at * p->m * p->n, size);
        if (size == sizeof(float))
            multiply_float(p, out, a, b, count);
        else
            multiply_double(p, out, a, b, count);
    }
    rn_cpu_rect rows = {first * p->m, (end - first) * p->m, 0, p->n};
    return rn_cpu_epilogue_run(&kernel->epilogue, call, &rows);
}

static rn_status prepare_tiny(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    tiny_kernel *kernel = (tiny_kernel *)base;
    rn_matmul_desc *p = &kernel->product;
    *p = base->desc->matmul;
    rn_matmul_simplify(p);
    int64_t count = rn_shape_count(&p->batch);
    double each =
        nanoseconds_per_product + nanoseconds_per_multiply_add * (double)(p->m * p->n * p->k);
    rn_cpu_set_task(base, multiply_products, count, each * (double)count);
    return rn_cpu_epilogue_prepare(base, p->n, false, &kernel->epilogue);
}

/* Against one matrix, a batch is one tall product. The count of products is not looked at, so that
 * a tile of a batch is summed as the whole is. */
static bool takes_tiny(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)constants;
    const rn_matmul_desc *p = &desc->matmul;
    bool has_many_matrices = false;
    for (int axis = 0; axis < p->batch.rank; axis++)
        has_many_matrices |= p->b.batches.strides[axis] != 0;
    return has_many_matrices && cpu->config->blas != RN_BLAS_OPENBLAS && p->n <= MAX_COLUMNS &&
           p->m * p->k <= MAX_MULTIPLY_ADDS / p->n &&
           desc->operands[1].dtype == desc->operands[0].dtype;
}

const rn_cpu_method rn_cpu_tiny_matmul_method = {"tiny gemm", sizeof(tiny_kernel), takes_tiny,
                                                 prepare_tiny};
