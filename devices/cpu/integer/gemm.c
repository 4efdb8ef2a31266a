/* Integer matrix products and convolutions: the driver of the 8-bit GEMM. An item is a block of
 * rows by a block of columns. Its rows are staged once, and then for each 64 columns:
 *
 *     microkernel, a panel at a time  ->  i32 sums in the L1 cache  ->  requantised into the result
 *
 * The depth is never cut, so every sum is finished when it is first stored. */
#include "devices/cpu/integer/gemm.h"

#include <stdio.h>

#include "devices/cpu/conv/windows.h"
#include "devices/cpu/gemm/matmul.h"
#include "devices/cpu/integer/epilogue.h"

enum {
    BLOCK_ROWS = 102, /* whose sums take 26 KiB */
    /* Shallow products get more rows, or starting each block would take a tenth of their time. */
    MAX_BLOCK_ROWS = 408,
    MIN_BLOCK_BYTES = 12 << 10,
    MAX_BLOCK_BYTES = 240 << 10, /* of activations: half of an L2 cache of 512 KiB */
    ITEMS_PER_THREAD = 6,        /* so that work stealing can even out the threads */
    /* The hardware prefetcher runs on past the sums. Were the next thread's workspace there, a
     * layer of depth 16 would take 40% longer on two cores of a Zen 3. */
    GAP_BYTES = 32 << 10,
    MAX_DEPTH = 1 << 24 /* so that positions in a block, and sums of columns, fit in i32 */
};

/* Measured on a Zen 3, for each multiply-add, weight that is read, and result. */
static const double product_nanoseconds = 0.008, weight_nanoseconds = 0.04;
static const double result_nanoseconds = 0.2;

typedef struct gemm_kernel {
    rn_cpu_kernel base;
    rn_matmul_desc product; /* unless it is a convolution */
    /* There are `count` products of `rows` rows each: a batch, or the groups of a convolution. */
    int64_t count, rows;
    rn_cpu_integer_weights weights;
    int64_t block_rows, block_columns, row_blocks, column_blocks;
    bool reads_in_place; /* the input already has dense rows of whole quads */
    void *prepacked;     /* or NULL, and then the weights are packed into `pack_buffer` */
    size_t pack_buffer, sums;
    rn_cpu_activation_buffers buffers;
    rn_cpu_integer_epilogue epilogue;
} gemm_kernel;

static bool is_conv(const gemm_kernel *kernel) {
    return kernel->base.desc->family == RN_INTEGER_CONV;
}

/* Gives rows of one product's left operand as dense rows of whole quads. */
static const uint8_t *gather_rows(const rn_cpu_call *call, int64_t product, int64_t row,
                                  int64_t rows) {
    const gemm_kernel *kernel = call->kernel;
    const rn_matmul_desc *p = &kernel->product;
    const uint8_t *a = call->operands[RN_INTEGER_A];
    uint8_t *buffer = (uint8_t *)call->workspace + kernel->buffers.gathered;
    uint8_t zero = *(const uint8_t *)call->operands[RN_INTEGER_A_ZERO];
    int64_t depth = kernel->buffers.quads * RN_CPU_QUAD;
    int64_t first =
        is_conv(kernel) ? row * depth : rn_cpu_matrix_locate(&p->a, &p->batch, product, row, 0);
    if (kernel->reads_in_place)
        return a + first;
    if (is_conv(kernel)) {
        rn_cpu_gather_windows(&kernel->base.desc->image, a, zero, product, row, rows, buffer,
                              depth);
        return buffer;
    }
    rn_cpu_strided_2d from = rn_cpu_matrix_strides(&p->a);
    from.data = rn_cpu_element(a, first, 1);
    memset(buffer, zero, (size_t)(rows * depth));
    rn_cpu_copy_2d(kernel->base.isa, 1, (rn_cpu_strided_2d){buffer, depth, 1}, from, rows, p->k);
    return buffer;
}

static rn_cpu_integer_panels find_panels(const rn_cpu_call *call, int64_t product, int64_t column,
                                         int64_t columns) {
    const gemm_kernel *kernel = call->kernel;
    const rn_cpu_integer_isa *isa = kernel->base.cpu->integer_isa;
    const rn_cpu_integer_weights *w = &kernel->weights;
    const rn_matmul_desc *p = &kernel->product;
    if (kernel->prepacked) {
        int64_t panels = rn_cpu_divide_up(w->n, isa->panel_width);
        int64_t first = (w->matrices > 1 ? product : 0) * panels + column / isa->panel_width;
        return rn_cpu_integer_panels_at(isa, kernel->prepacked, w->matrices * panels, w->k, first);
    }
    rn_cpu_integer_panels packed = rn_cpu_integer_panels_at(
        isa, call->workspace + kernel->pack_buffer, RN_CPU_SUM_COLUMNS / isa->panel_width, w->k, 0);
    int64_t first = is_conv(kernel) ? product * w->matrix_stride + column
                                    : rn_cpu_matrix_locate(&p->b, &p->batch, product, 0, column);
    rn_cpu_integer_pack(&kernel->base, w, (const uint8_t *)call->operands[RN_INTEGER_B] + first,
                        columns, packed);
    return packed;
}

/* Takes the term for the weights' zero points off the sums, unless they are all 0, as is usual. */
static void subtract_row_terms(const rn_cpu_call *call, rn_cpu_activations *a,
                               const rn_cpu_rect *rect, uint32_t *sums) {
    const gemm_kernel *kernel = call->kernel;
    rn_operand operand = kernel->base.desc->operands[RN_INTEGER_B_ZERO];
    const uint8_t *given = call->operands[RN_INTEGER_B_ZERO];
    uint8_t flip = operand.dtype == RN_U8 ? RN_CPU_SIGN_BIT : 0, any = 0;
    uint8_t zeros[RN_CPU_SUM_COLUMNS];
    memset(zeros, operand.count > 1 ? flip : *given, sizeof zeros);
    if (operand.count > 1)
        memcpy(zeros, given + rect->column, (size_t)rect->columns);
    for (size_t j = 0; j < sizeof zeros; j++) {
        zeros[j] ^= flip;
        any |= zeros[j];
    }
    if (any)
        kernel->base.isa->subtract_products(sums,
                                            rn_cpu_activations_row_sums(call, &kernel->buffers, a),
                                            (const int8_t *)zeros, rect->rows, RN_CPU_SUM_COLUMNS);
}

/* Computes up to RN_CPU_SUM_COLUMNS columns of the staged rows, from `column` of their product. */
static void multiply_columns(const rn_cpu_call *call, rn_cpu_activations *a, int64_t product,
                             int64_t column, const rn_cpu_rect *rect) {
    const gemm_kernel *kernel = call->kernel;
    void *sums = call->workspace + kernel->sums;
    rn_cpu_integer_panels b = find_panels(call, product, column, rect->columns);
    rn_cpu_activations_multiply(
        call, &kernel->buffers, a, b,
        rn_cpu_divide_up(rect->columns, kernel->base.cpu->integer_isa->panel_width), sums);
    subtract_row_terms(call, a, rect, sums);

    rn_cpu_column_parameters parameters;
    rn_cpu_requantization job = rn_cpu_requantizer_bind(
        &kernel->epilogue.requantizer, call->operands, rect->column, rect->columns, &parameters);
    uint32_t zero = (uint32_t)a->zero;
    for (int64_t j = 0; j < rect->columns; j++)
        parameters.offsets[j] -= zero * (uint32_t)b.column_sums[j];
    job.from = (rn_cpu_rows){.data = sums, .stride = RN_CPU_SUM_COLUMNS, .dtype = RN_I32};
    rn_cpu_integer_epilogue_store(&kernel->epilogue, call, &job, rect);
}

/* Consecutive items have the same rows, which a thread therefore keeps staged. */
static rn_fault multiply_blocks(const rn_cpu_call *call, int64_t first, int64_t end) {
    _Static_assert(sizeof(rn_cpu_activations) <= RN_CPU_CACHE_LINE, "it is a thread's state");
    const gemm_kernel *kernel = call->kernel;
    /* The threads' states are neighbours, so writing one often would slow the others. */
    rn_cpu_activations state = *(rn_cpu_activations *)call->thread_state, *a = &state;
    for (int64_t i = first; i < end;) {
        int64_t block = i / kernel->column_blocks, across = i % kernel->column_blocks;
        int64_t items = RN_MIN(end - i, kernel->column_blocks - across);
        int64_t product = block / kernel->row_blocks;
        int64_t row = block % kernel->row_blocks * kernel->block_rows;
        int64_t rows = RN_MIN(kernel->rows - row, kernel->block_rows), n = kernel->weights.n;
        int64_t start = across * kernel->block_columns;
        if (a->block != block + 1) {
            *a = (rn_cpu_activations){.block = block + 1,
                                      .rows = rows,
                                      .raw = gather_rows(call, product, row, rows),
                                      .range = a->range};
            int wide_ceiling = kernel->prepacked ? *find_panels(call, 0, 0, 0).wide_ceiling : 0;
            rn_cpu_activations_stage(call, &kernel->buffers, wide_ceiling, a);
        }
        /* A convolution's groups lie side by side in the result, and a batch's products one below
         * another. */
        rn_cpu_rect rect = {.row = row + (is_conv(kernel) ? 0 : product * kernel->rows),
                            .rows = rows,
                            .column = start + (is_conv(kernel) ? product * n : 0),
                            .columns = RN_MIN(n - start, items * kernel->block_columns)};
        for (int64_t j = 0; j < rect.columns; j += RN_CPU_SUM_COLUMNS)
            multiply_columns(call, a, product, start + j,
                             &(rn_cpu_rect){rect.row, rows, rect.column + j,
                                            RN_MIN(rect.columns - j, RN_CPU_SUM_COLUMNS)});
        rn_cpu_integer_epilogue_finish(&kernel->epilogue, call, &rect);
        i += items;
    }
    *(rn_cpu_activations *)call->thread_state = state;
    return RN_NO_FAULT;
}

/* The threads divide the rows if there are enough, since each then stages only its own. */
static void choose_blocks(gemm_kernel *kernel) {
    const rn_cpu_integer_weights *w = &kernel->weights;
    double results = (double)(kernel->count * kernel->rows * w->n);
    double nanoseconds = results * (result_nanoseconds + product_nanoseconds * (double)w->k) +
                         weight_nanoseconds * (double)(kernel->count * w->k * w->n);
    int threads = rn_cpu_useful_threads(kernel->base.threads, nanoseconds);
    int64_t most = RN_MIN(RN_MAX(MIN_BLOCK_BYTES / w->k, BLOCK_ROWS), MAX_BLOCK_ROWS);
    most = RN_MIN(RN_MAX(MAX_BLOCK_BYTES / w->k, RN_CPU_TILE_ROWS), most);
    int64_t blocks = rn_cpu_divide_up(kernel->rows, most);
    if (blocks >= threads && kernel->count == 1)
        blocks = rn_cpu_round_up(blocks, threads);
    int64_t rows = rn_cpu_round_up(rn_cpu_divide_up(kernel->rows, blocks), RN_CPU_TILE_ROWS);
    kernel->block_rows = RN_MIN(rows, kernel->rows);
    kernel->row_blocks = rn_cpu_divide_up(kernel->rows, kernel->block_rows);
    blocks = kernel->count * kernel->row_blocks;
    int64_t parts = threads > 1 ? rn_cpu_divide_up((int64_t)threads * ITEMS_PER_THREAD, blocks) : 1;
    int64_t groups = rn_cpu_divide_up(w->n, RN_CPU_SUM_COLUMNS);
    kernel->block_columns = RN_MAX(groups / parts / 2, 1) * RN_CPU_SUM_COLUMNS;
    kernel->column_blocks = rn_cpu_divide_up(w->n, kernel->block_columns);
    rn_cpu_set_task(&kernel->base, multiply_blocks, blocks * kernel->column_blocks, nanoseconds);
}

/* Returns whether the weights of each product are a stride after those of the one before. */
static bool describe_matmul(gemm_kernel *kernel) {
    rn_matmul_desc *p = &kernel->product;
    *p = kernel->base.desc->matmul;
    rn_matmul_fold_batch(p, INT64_MAX);
    rn_cpu_strided_2d b = rn_cpu_matrix_strides(&p->b);
    rn_shape batch = p->batch;
    rn_view matrices = p->b.batches;
    rn_views_simplify(&batch, &matrices, 1);
    kernel->count = rn_shape_count(&p->batch);
    kernel->rows = p->m;
    int64_t stride = kernel->count > 1 ? matrices.strides[0] : 0;
    kernel->weights = (rn_cpu_integer_weights){.matrices = stride ? kernel->count : 1,
                                               .k = p->k,
                                               .n = p->n,
                                               .offset = matrices.offset,
                                               .matrix_stride = stride,
                                               .row_stride = b.row,
                                               .column_stride = b.column};
    kernel->reads_in_place =
        !p->a.transposed && (p->a.leading == p->k || p->m == 1) && p->k % RN_CPU_QUAD == 0;
    return batch.rank <= 1;
}

static void describe_conv(gemm_kernel *kernel) {
    const rn_image_desc *d = &kernel->base.desc->image;
    int64_t n = d->out_channels / d->groups;
    kernel->count = d->groups;
    kernel->rows = d->batch * d->rows.output * d->columns.output;
    kernel->weights =
        (rn_cpu_integer_weights){.matrices = d->groups,
                                 .k = d->rows.size * d->columns.size * (d->channels / d->groups),
                                 .n = n,
                                 .matrix_stride = n,
                                 .row_stride = d->out_channels,
                                 .column_stride = 1};
    kernel->reads_in_place = rn_cpu_is_pointwise(&d->rows) && rn_cpu_is_pointwise(&d->columns) &&
                             d->groups == 1 && d->channels % RN_CPU_QUAD == 0;
}

static rn_status prepare_gemm(rn_cpu_kernel *base, rn_constant *const *constants) {
    gemm_kernel *kernel = (gemm_kernel *)base;
    const rn_cpu_integer_isa *isa = base->cpu->integer_isa;
    const rn_cpu_integer_weights *w = &kernel->weights;
    snprintf(base->name, sizeof base->name, "%s 8-bit %s", isa->name,
             is_conv(kernel) ? "convolution" : "gemm");
    bool can_prepack = is_conv(kernel) || describe_matmul(kernel);
    if (is_conv(kernel))
        describe_conv(kernel);
    choose_blocks(kernel);
    base->has_thread_state = true;
    RN_TRY(rn_cpu_integer_epilogue_prepare(base, &kernel->epilogue));
    RN_TRY(rn_cpu_activations_reserve(base, kernel->block_rows, w->k, &kernel->buffers));
    kernel->sums = rn_cpu_reserve_workspace(base, (size_t)kernel->block_rows * RN_CPU_SUM_COLUMNS *
                                                      sizeof(int32_t));
    if (base->split.workers > 1)
        rn_cpu_reserve_workspace(base, GAP_BYTES);
    if (constants[RN_INTEGER_B] && can_prepack)
        return rn_cpu_integer_prepack(base, w, constants[RN_INTEGER_B], &kernel->prepacked);
    kernel->pack_buffer = rn_cpu_reserve_workspace(
        base, rn_cpu_integer_panels_bytes(isa, RN_CPU_SUM_COLUMNS / isa->panel_width, w->k));
    return RN_OK;
}

static bool takes_gemm(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    bool is_product = desc->family == RN_INTEGER_MATMUL;
    return (is_product ? desc->matmul.k
                       : desc->operands[RN_INTEGER_B].count / desc->image.out_channels) < MAX_DEPTH;
}

const rn_cpu_method rn_cpu_integer_gemm_method = {NULL, sizeof(gemm_kernel), takes_gemm,
                                                  prepare_gemm};
