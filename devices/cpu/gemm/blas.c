/* Matrix products by OpenBLAS: which ones it gets, and their tiles for our threads. */
#include <stdio.h>

#include "devices/cpu/gemm/matmul.h"

enum {
    /* With blas=auto the microkernels keep what they do faster: batches, slices, and products that
     * are thinner or smaller than this, where OpenBLAS's packing of both operands is not repaid. */
    MOST_ASPECT = 4,
    LEAST_MULTIPLY_ADDS = 32 * 32 * 32,
    MOST_CALLERS = 32,                     /* OpenBLAS has a fixed number of buffers */
    SMALL_MULTIPLY_ADDS = 100 * 100 * 100, /* as OpenBLAS has it */
    EVEN_ENOUGH = 4, /* tiles for each worker, when they cannot all have as many */
    TILE_UNIT = 16
};

typedef struct tiling {
    int64_t rows, columns;
    int workers;
} tiling;

typedef struct blas_kernel {
    rn_cpu_kernel base;
    rn_matmul_desc shape;
    tiling tiles;
    rn_cpu_epilogue epilogue;
} blas_kernel;

/* In nanoseconds. */
static double estimate(const rn_matmul_desc *s) {
    double columns = (double)(rn_shape_count(&s->batch) * s->n);
    return 0.02 * columns * (double)(s->m + 8) * (double)s->k;
}

/* OpenBLAS packs both operands of every tile, so tiles are as few and as square as can be. */
static tiling choose_tiles(const rn_cpu *cpu, const rn_matmul_desc *s) {
    int64_t batches = rn_shape_count(&s->batch), tiles = 1;
    tiling t = {s->m, s->n, RN_MIN(rn_cpu_useful_threads(cpu->threads, estimate(s)), MOST_CALLERS)};
    while (batches * tiles % t.workers && batches * tiles / t.workers < EVEN_ENOUGH)
        tiles++;
    for (int64_t down = 1; down <= tiles; down++) {
        int64_t rows = RN_MIN(s->m, rn_cpu_round_up(rn_cpu_divide_up(s->m, down), TILE_UNIT));
        int64_t columns =
            RN_MIN(s->n, rn_cpu_round_up(rn_cpu_divide_up(s->n, tiles / down), TILE_UNIT));
        if (tiles % down == 0 && rows + columns <= t.rows + t.columns) {
            t.rows = rows;
            t.columns = columns;
        }
    }
    return t;
}

/* Its AVX-512 kernels for small products call malloc for columns that do not fill a vector. */
static bool may_allocate(const rn_cpu *cpu, const rn_matmul_desc *s) {
    if (cpu->openblas.vector_bits || s->n % TILE_UNIT == 0)
        return false;
    tiling t = choose_tiles(cpu, s);
    int64_t last_tile = ((s->m - 1) % t.rows + 1) * ((s->n - 1) % t.columns + 1);
    return (double)last_tile * (double)s->k <= SMALL_MULTIPLY_ADDS;
}

/* In f32 those kernels are slower than ours from the size at which they start to pack. */
static bool is_outrun(const rn_cpu *cpu, rn_dtype dtype, const rn_matmul_desc *s) {
    return cpu->isa->vector_bits == 512 && dtype == RN_F32 &&
           (double)(s->m * s->n) * (double)s->k > SMALL_MULTIPLY_ADDS;
}

static bool is_general(const rn_matmul_desc *s, rn_constant *const *constants) {
    int64_t shortest = RN_MIN(RN_MIN(s->m, s->n), s->k), longest = RN_MAX(RN_MAX(s->m, s->n), s->k);
    return !constants[1] && rn_shape_count(&s->batch) == 1 && longest <= MOST_ASPECT * shortest &&
           (double)(s->m * s->n) * (double)s->k >= LEAST_MULTIPLY_ADDS;
}

/* Why the built-in GEMM should have the products that are meant for OpenBLAS, or "". */
static rn_label objection(rn_cpu *cpu) {
    const rn_cpu_openblas *openblas = &cpu->openblas;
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
    return (rn_label){""};
}

static bool takes_blas(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    rn_matmul_desc s = desc->matmul;
    rn_matmul_fold_batch(&s, INT64_MAX);
    bool demanded = cpu->config->blas == RN_BLAS_OPENBLAS;
    bool meant = demanded || (cpu->config->blas == RN_BLAS_AUTO && !desc->is_for_one_thread &&
                              is_general(&s, constants));
    if (!meant || cpu->declined_openblas)
        return false;
    rn_label reason = objection(cpu);
    if (reason.text[0]) {
        rn_log(&cpu->config->logger, demanded ? RN_LOG_WARNING : RN_LOG_INFO,
               "%s, so the built-in GEMM (%s) computes the matrix products", reason.text,
               cpu->isa->name);
        cpu->declined_openblas = true;
        return false;
    }
    if (!demanded && (may_allocate(cpu, &s) || is_outrun(cpu, desc->operands[0].dtype, &s)))
        return false;
    int64_t largest = RN_MAX(RN_MAX(s.m, s.n), RN_MAX(s.k, RN_MAX(s.a.leading, s.b.leading)));
    return cpu->openblas.wide_integers || largest <= INT32_MAX;
}

static rn_fault multiply_tile(const rn_cpu_call *call, int64_t batch, int64_t row, int64_t column) {
    const blas_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_matmul_desc *s = &kernel->shape;
    size_t size = rn_dtype_size(desc->operands[0].dtype);
    rn_cpu_rect region = {batch * s->m + row, RN_MIN(s->m - row, kernel->tiles.rows), column,
                          RN_MIN(s->n - column, kernel->tiles.columns)};
    rn_cpu_blas_call gemm = {
        .dtype = desc->operands[0].dtype,
        .a_transposed = s->a.transposed,
        .b_transposed = s->b.transposed,
        .m = region.rows,
        .n = region.columns,
        .k = s->k,
        .a_step = s->a.leading,
        .b_step = s->b.leading,
        .c_step = s->n,
        .a = rn_cpu_element(call->operands[0],
                            rn_cpu_matrix_locate(&s->a, &s->batch, batch, row, 0), size),
        .b = rn_cpu_element(call->operands[1],
                            rn_cpu_matrix_locate(&s->b, &s->batch, batch, 0, column), size),
        .c = rn_cpu_element(call->operands[desc->input_count], region.row * s->n + column, size),
    };
    rn_cpu_openblas_gemm(&kernel->base.cpu->openblas, &gemm);
    return rn_cpu_epilogue_run(&kernel->epilogue, call, &region);
}

static rn_fault multiply_tiles(const rn_cpu_call *call, int64_t first, int64_t end) {
    const blas_kernel *kernel = call->kernel;
    int64_t down = rn_cpu_divide_up(kernel->shape.m, kernel->tiles.rows);
    int64_t across = rn_cpu_divide_up(kernel->shape.n, kernel->tiles.columns);
    rn_fault fault = RN_NO_FAULT;
    for (int64_t i = first; i < end; i++)
        fault = rn_cpu_greater_fault(fault, multiply_tile(call, i / across / down,
                                                          i / across % down * kernel->tiles.rows,
                                                          i % across * kernel->tiles.columns));
    return fault;
}

static rn_status prepare_blas(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    blas_kernel *kernel = (blas_kernel *)base;
    const rn_matmul_desc *s = &kernel->shape;
    kernel->shape = base->desc->matmul;
    rn_matmul_fold_batch(&kernel->shape, INT64_MAX);
    tiling t = kernel->tiles = choose_tiles(base->cpu, s);
    int64_t tiles = rn_cpu_divide_up(s->m, t.rows) * rn_cpu_divide_up(s->n, t.columns);
    rn_cpu_set_task(base, multiply_tiles, rn_shape_count(&s->batch) * tiles, estimate(s));
    base->split.workers = RN_MIN(base->split.workers, t.workers);
    snprintf(base->name, sizeof base->name, "%s %cgemm", base->cpu->openblas.title,
             base->desc->operands[0].dtype == RN_F32 ? 's' : 'd');
    return rn_cpu_epilogue_prepare(base, s->n, false, &kernel->epilogue);
}

const rn_cpu_method rn_cpu_blas_method = {NULL, sizeof(blas_kernel), takes_blas, prepare_blas};
