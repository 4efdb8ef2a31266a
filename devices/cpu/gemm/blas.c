/* Matrix products by OpenBLAS: decides which products it gets, and cuts each into blocks, so that
 * our own thread pool runs one single-threaded BLAS call for each. */
#include <stdio.h>

#include "devices/cpu/gemm/matmul.h"

enum {
    /* With blas=auto the built-in GEMM keeps products that are thinner or smaller than this, which
       do not repay OpenBLAS for packing both operands. It was up to 1.5 times as fast on them. */
    MAX_ASPECT_RATIO = 4,
    MIN_MULTIPLY_ADDS = 32 * 32 * 32,
    SMALL_MULTIPLY_ADDS = 100 * 100 * 100, /* OpenBLAS's own limit for its small kernels */
    MANY_BLOCKS = 4, /* with this many for each worker, they need not divide evenly */
    BLOCK_UNIT = 16, /* the floats in an AVX-512 vector */
    PACKING_ROWS = 8 /* packing the weights takes as long as so many more rows */
};

typedef struct blocking {
    int64_t rows, columns;
    int workers;
} blocking;

typedef struct blas_kernel {
    rn_cpu_kernel base;
    rn_matmul_desc shape;
    blocking blocks;
    rn_cpu_epilogue epilogue;
} blas_kernel;

static const double nanoseconds_per_multiply_add = 0.02;

static double estimate_nanoseconds(const rn_matmul_desc *product) {
    double columns = (double)(rn_shape_count(&product->batch) * product->n);
    return nanoseconds_per_multiply_add * columns * (double)(product->m + PACKING_ROWS) *
           (double)product->k;
}

/* OpenBLAS packs both operands for every block, so the blocks are as few and as square as they can
 * be. */
static blocking choose_blocks(const rn_cpu_thread_pool *threads, const rn_matmul_desc *product) {
    int64_t batches = rn_shape_count(&product->batch), blocks = 1;
    int workers = rn_cpu_useful_threads(threads, estimate_nanoseconds(product));
    blocking plan = {product->m, product->n, RN_MIN(workers, RN_CPU_OPENBLAS_MAX_CALLERS)};
    while (batches * blocks % plan.workers && batches * blocks / plan.workers < MANY_BLOCKS)
        blocks++;
    for (int64_t down = 1; down <= blocks; down++) {
        int64_t rows =
            RN_MIN(product->m, rn_cpu_round_up(rn_cpu_divide_up(product->m, down), BLOCK_UNIT));
        int64_t columns = RN_MIN(
            product->n, rn_cpu_round_up(rn_cpu_divide_up(product->n, blocks / down), BLOCK_UNIT));
        if (blocks % down == 0 && rows + columns <= plan.rows + plan.columns) {
            plan.rows = rows;
            plan.columns = columns;
        }
    }
    return plan;
}

/* OpenBLAS's AVX-512 kernels for small products call malloc when the columns do not fill a vector,
 * and a steady run must not allocate. */
static bool may_allocate(const rn_cpu *cpu, const rn_matmul_desc *product) {
    if (cpu->openblas.vector_bits || product->n % BLOCK_UNIT == 0)
        return false;
    blocking plan = choose_blocks(cpu->threads, product);
    int64_t last_block = ((product->m - 1) % plan.rows + 1) * ((product->n - 1) % plan.columns + 1);
    return (double)last_block * (double)product->k <= SMALL_MULTIPLY_ADDS;
}

/* On AVX-512 the built-in GEMM is faster in f32 from the size at which OpenBLAS starts to pack: by
 * 5 to 15% from 200 to 1,024 a side, on Zen 4. */
static bool is_builtin_faster(const rn_cpu *cpu, rn_dtype dtype, const rn_matmul_desc *product) {
    return cpu->isa->vector_bits == 512 && dtype == RN_F32 &&
           (double)(product->m * product->n) * (double)product->k > SMALL_MULTIPLY_ADDS;
}

/* Constant weights are better prepacked by the built-in GEMM, which is also as fast on batches. */
static bool suits_openblas(const rn_matmul_desc *product, rn_constant *const *constants) {
    int64_t shortest = RN_MIN(RN_MIN(product->m, product->n), product->k),
            longest = RN_MAX(RN_MAX(product->m, product->n), product->k);
    return !constants[1] && rn_shape_count(&product->batch) == 1 &&
           longest <= MAX_ASPECT_RATIO * shortest &&
           (double)(product->m * product->n) * (double)product->k >= MIN_MULTIPLY_ADDS;
}

/* Why OpenBLAS should get no products at all, or "" if there is no such reason. */
static rn_label reason_to_decline(rn_cpu *cpu) {
    const rn_cpu_openblas *openblas = &cpu->openblas;
    const char *hazard = rn_cpu_openblas_hazard(); /* which may have arisen since it was opened */
    if (hazard)
        return rn_label_printf("%s", hazard);
    if (!rn_cpu_openblas_open(&cpu->openblas, cpu->config))
        return rn_label_printf("OpenBLAS is %s", openblas->library.info.status);
    if (cpu->config->blas == RN_BLAS_OPENBLAS)
        return (rn_label){""};
    if (openblas->vector_bits && openblas->vector_bits < cpu->isa->vector_bits)
        return rn_label_printf("OpenBLAS chose its %s kernels, which are narrower than this "
                               "processor's",
                               openblas->core);
    if (openblas->threading == RN_CPU_OPENBLAS_SERIAL && cpu->base.info.processors > 1)
        return rn_label_printf("this build of OpenBLAS serves one thread at a time");
    if (openblas->threading == RN_CPU_OPENBLAS_OPENMP)
        return rn_label_printf("this build of OpenBLAS has OpenMP's threads");
    if (openblas->is_threaded_for_host)
        return rn_label_printf("the program runs OpenBLAS on several threads of its own");
    return (rn_label){""};
}

static bool takes_blas(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    rn_matmul_desc product = desc->matmul;
    rn_matmul_fold_batch(&product, INT64_MAX);
    bool is_forced = cpu->config->blas == RN_BLAS_OPENBLAS;
    bool is_wanted =
        is_forced || (cpu->config->blas == RN_BLAS_AUTO && suits_openblas(&product, constants));
    if (!is_wanted || cpu->declined_openblas)
        return false;
    rn_label reason = reason_to_decline(cpu);
    if (reason.text[0]) {
        rn_log(&cpu->config->logger, is_forced ? RN_LOG_WARNING : RN_LOG_INFO,
               "%s, so the built-in GEMM (%s) computes the matrix products", reason.text,
               cpu->isa->name);
        cpu->declined_openblas = true;
        return false;
    }
    if (!is_forced &&
        (may_allocate(cpu, &product) || is_builtin_faster(cpu, desc->operands[0].dtype, &product)))
        return false;
    int64_t largest = RN_MAX(RN_MAX(product.m, product.n),
                             RN_MAX(product.k, RN_MAX(product.a.leading, product.b.leading)));
    return cpu->openblas.wide_integers || largest <= INT32_MAX;
}

static rn_fault multiply_block(const rn_cpu_call *call, int64_t batch, int64_t row,
                               int64_t column) {
    const blas_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_matmul_desc *product = &kernel->shape;
    size_t size = rn_dtype_size(desc->operands[0].dtype);
    rn_cpu_rect rect = {.row = batch * product->m + row,
                        .rows = RN_MIN(product->m - row, kernel->blocks.rows),
                        .column = column,
                        .columns = RN_MIN(product->n - column, kernel->blocks.columns)};
    rn_cpu_blas_call gemm = {
        .dtype = desc->operands[0].dtype,
        .a_transposed = product->a.transposed,
        .b_transposed = product->b.transposed,
        .m = rect.rows,
        .n = rect.columns,
        .k = product->k,
        .a_stride = product->a.leading,
        .b_stride = product->b.leading,
        .c_stride = product->n,
        .a =
            rn_cpu_element(call->operands[0],
                           rn_cpu_matrix_locate(&product->a, &product->batch, batch, row, 0), size),
        .b = rn_cpu_element(call->operands[1],
                            rn_cpu_matrix_locate(&product->b, &product->batch, batch, 0, column),
                            size),
        .c =
            rn_cpu_element(call->operands[desc->input_count], rect.row * product->n + column, size),
    };
    rn_cpu_openblas_gemm(&kernel->base.cpu->openblas, &gemm);
    return rn_cpu_epilogue_run(&kernel->epilogue, call, &rect);
}

static rn_fault multiply_blocks(const rn_cpu_call *call, int64_t first, int64_t end) {
    const blas_kernel *kernel = call->kernel;
    /* A tiny product would notice the divisions below. */
    if (kernel->base.split.items == 1)
        return multiply_block(call, 0, 0, 0);
    int64_t down = rn_cpu_divide_up(kernel->shape.m, kernel->blocks.rows);
    int64_t across = rn_cpu_divide_up(kernel->shape.n, kernel->blocks.columns);
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = first; i < end; i++) {
        int64_t batch = i / across / down;
        int64_t row = i / across % down * kernel->blocks.rows;
        int64_t column = i % across * kernel->blocks.columns;
        fault = rn_cpu_greater_fault(fault, multiply_block(call, batch, row, column));
    }
    return fault;
}

static rn_status prepare_blas(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    blas_kernel *kernel = (blas_kernel *)base;
    const rn_matmul_desc *product = &kernel->shape;
    kernel->shape = base->desc->matmul;
    rn_matmul_fold_batch(&kernel->shape, INT64_MAX);
    blocking plan = kernel->blocks = choose_blocks(base->threads, product);
    int64_t blocks =
        rn_cpu_divide_up(product->m, plan.rows) * rn_cpu_divide_up(product->n, plan.columns);
    rn_cpu_set_task(base, multiply_blocks, rn_shape_count(&product->batch) * blocks,
                    estimate_nanoseconds(product));
    base->split.workers = RN_MIN(base->split.workers, plan.workers);
    snprintf(base->name, sizeof base->name, "%s %cgemm", base->cpu->openblas.title,
             base->desc->operands[0].dtype == RN_F32 ? 's' : 'd');
    return rn_cpu_epilogue_prepare(base, product->n, false, &kernel->epilogue);
}

const rn_cpu_method rn_cpu_blas_method = {NULL, sizeof(blas_kernel), takes_blas, prepare_blas};
