/* Packing: copies weights into the order in which the microkernel reads them. Constant weights
 * are prepacked once, and the rest a block at a time in each launch. With panels 2 wide:
 *
 *     a b c                  panel 0        panel 1
 *     d e f     becomes      a b d e g h    c 0 f 0 i 0
 *     g h i */
#include <string.h>

#include "devices/cpu/gemm/gemm.h"

enum { MAX_PANELS_AT_ONCE = 8 };

static const double nanoseconds_per_element = 0.5;

void rn_cpu_pack_panels(const rn_cpu_isa *isa, size_t size, void *to, int64_t panel_width,
                        rn_cpu_strided_2d from, int64_t depth, int64_t columns) {
    if (from.column == 1 && panel_width > 1) {
        rn_cpu_microkernels_for(isa, size)->pack(to, panel_width, from.data, from.row, depth,
                                                 columns);
        return;
    }
    for (int64_t j = 0; j < columns; j += panel_width) {
        rn_cpu_strided_2d panel = {rn_cpu_element(to, j * depth, size), panel_width, 1};
        rn_cpu_strided_2d source = {rn_cpu_element(from.data, j * from.column, size), from.row,
                                    from.column};
        if (columns - j < panel_width)
            memset(panel.data, 0, (size_t)(depth * panel_width) * size);
        rn_cpu_copy_2d(isa, size, panel, source, depth, RN_MIN(columns - j, panel_width));
    }
}

void rn_cpu_pack_block(const rn_cpu_isa *isa, const rn_cpu_gemm *gemm, void *to, const void *from,
                       int64_t depth, int64_t columns) {
    rn_cpu_strided_2d source = {(void *)from, gemm->weights.row_stride,
                                gemm->weights.column_stride};
    rn_cpu_pack_panels(isa, gemm->size, to, gemm->panel_width, source, depth, columns);
}

typedef struct packing_job {
    const rn_cpu_kernel *kernel;
    const rn_cpu_gemm *gemm;
    const rn_cpu_copy_plan *gather; /* or NULL */
    void *to;
    const void *from;
} packing_job;

/* An item is a panel. Adjacent panels of one matrix are packed together, so that its rows are read
 * in longer runs. */
static void pack_panel_range(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const packing_job *job = context;
    const rn_cpu_gemm *gemm = job->gemm;
    const rn_cpu_weights *w = &gemm->weights;
    int64_t panels = rn_cpu_divide_up(w->n, gemm->panel_width);
    while (first < end) {
        int64_t column = first % panels * gemm->panel_width;
        int64_t start = rn_view_position(&w->offsets, &w->matrices, first / panels);
        int64_t left_in_matrix = panels - first % panels;
        int64_t count = RN_MIN(RN_MIN(end - first, left_in_matrix), MAX_PANELS_AT_ONCE);
        int64_t columns = RN_MIN(w->n - column, count * gemm->panel_width);
        void *to = rn_cpu_element(job->to, first * gemm->panel_width * w->k, gemm->size);
        const void *from = rn_cpu_element(job->from, start + column * w->column_stride, gemm->size);
        rn_cpu_pack_block(job->kernel->isa, gemm, to, from, w->k, columns);
        first += count;
    }
}

static void pack_matrices(packing_job job) {
    const rn_cpu_gemm *gemm = job.gemm;
    rn_cpu_thread_pool *pool = job.kernel->cpu->threads;
    int64_t panels = rn_shape_count(&gemm->weights.matrices) *
                     rn_cpu_divide_up(gemm->weights.n, gemm->panel_width);
    rn_cpu_split split = rn_cpu_split_work_coarsely(
        pool, panels,
        nanoseconds_per_element * (double)(panels * gemm->panel_width * gemm->weights.k));
    rn_cpu_parallel_for(pool, &split, pack_panel_range, &job);
}

/* A gather may share a product's panels; see narrow/tied.c. */
static int weights_input(const rn_cpu_kernel *kernel) {
    return kernel->desc->family == RN_GATHER ? 0 : 1;
}

/* Fills in the prepacked form of a constant. Weights that must first be gathered, or widened from
 * halves to f32, go through a temporary copy. */
static rn_status derive_packed(void *context, const rn_constant *constant, void *memory) {
    packing_job job = *(const packing_job *)context;
    rn_operand source = job.kernel->desc->operands[weights_input(job.kernel)];
    void *copy = NULL;
    if (job.gather || rn_dtype_in(source.dtype, RN_HALVES)) {
        copy = rn_alloc((size_t)source.count * job.gemm->size);
        if (!copy)
            return rn_out_of_memory();
        rn_cpu_loop *widen = job.kernel->isa->to_f32[source.dtype];
        if (job.gather)
            rn_cpu_copy_run(job.gather, job.kernel->cpu, copy, constant->data);
        else
            (void)widen(copy, constant->data, constant->data, NULL, source.count);
    }
    job.to = memory;
    job.from = copy ? copy : constant->data;
    pack_matrices(job);
    rn_free(copy);
    return RN_OK;
}

static void fingerprint_copy(rn_fingerprint *layout, const rn_cpu_copy_plan *copy) {
    const int64_t facts[] = {copy->from.offset, copy->rows, copy->columns, copy->from_block.row,
                             copy->from_block.column};
    size_t bytes = (size_t)copy->blocks.rank * sizeof(int64_t);
    rn_fingerprint_add(layout, facts, sizeof facts);
    rn_fingerprint_add(layout, copy->blocks.dims, bytes);
    rn_fingerprint_add(layout, copy->from.strides, bytes);
    rn_fingerprint_add(layout, copy->to.strides, bytes);
}

/* The constant caches each packed form under a fingerprint of its layout, so plans for different
 * shapes of input share one copy. */
rn_status rn_cpu_gemm_prepack(rn_cpu_kernel *kernel, rn_constant *constant,
                              const rn_cpu_copy_plan *gather, rn_cpu_gemm *gemm) {
    const rn_cpu_weights *w = &gemm->weights;
    const int64_t facts[] = {kernel->desc->operands[weights_input(kernel)].dtype,
                             gemm->panel_width,
                             w->k,
                             w->n,
                             w->row_stride,
                             w->column_stride,
                             w->offsets.offset};
    rn_fingerprint layout = {0};
    rn_fingerprint_add(&layout, facts, sizeof facts);
    for (int axis = 0; axis < w->matrices.rank; axis++) {
        if (w->matrices.dims[axis] == 1)
            continue;
        rn_fingerprint_add_int(&layout, w->matrices.dims[axis]);
        rn_fingerprint_add_int(&layout, w->offsets.strides[axis]);
    }
    if (gather)
        fingerprint_copy(&layout, gather);
    size_t bytes = (size_t)(rn_shape_count(&w->matrices) * rn_cpu_packed_count(gemm)) * gemm->size;
    kernel->base.absorbed_inputs = 1U << weights_input(kernel);
    RN_TRY(rn_constant_derive(constant, &kernel->cpu->base, layout, bytes, derive_packed,
                              &(packing_job){.kernel = kernel, .gemm = gemm, .gather = gather},
                              &gemm->prepacked));
    kernel->weights = (rn_extent){gemm->prepacked, bytes};
    return RN_OK;
}
