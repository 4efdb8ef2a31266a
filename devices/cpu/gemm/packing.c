/* Lays weights out as panels for the microkernels: a block at a time, or all of a constant once. */
#include <string.h>

#include "devices/cpu/gemm/gemm.h"

enum { PACKED_TOGETHER = 8 }; /* panels */

void rn_cpu_pack_panels(const rn_cpu_isa *isa, size_t size, void *to, int64_t width,
                        rn_cpu_strided_2d from, int64_t depth, int64_t columns) {
    if (from.column == 1 && width > 1) {
        rn_cpu_microkernels_for(isa, size)->pack(to, width, from.data, from.row, depth, columns);
        return;
    }
    for (int64_t j = 0; j < columns; j += width) {
        rn_cpu_strided_2d panel = {rn_cpu_element(to, j * depth, size), width, 1};
        rn_cpu_strided_2d source = {rn_cpu_element(from.data, j * from.column, size), from.row,
                                    from.column};
        if (columns - j < width)
            memset(panel.data, 0, (size_t)(depth * width) * size);
        rn_cpu_copy_2d(isa, size, panel, source, depth, RN_MIN(columns - j, width));
    }
}

void rn_cpu_pack_block(const rn_cpu_isa *isa, const rn_cpu_gemm *p, void *to, const void *from,
                       int64_t depth, int64_t columns) {
    rn_cpu_strided_2d source = {(void *)from, p->weights.row, p->weights.column};
    rn_cpu_pack_panels(isa, p->size, to, p->width, source, depth, columns);
}

typedef struct packing {
    const rn_cpu_kernel *kernel;
    const rn_cpu_gemm *product;
    const rn_cpu_copy_plan *gather; /* or NULL */
    void *to;
    const void *from;
} packing;

/* An item is a panel. Those of one matrix go together, which reads its rows in order. */
static void pack_items(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const packing *job = context;
    const rn_cpu_gemm *p = job->product;
    const rn_cpu_weights *w = &p->weights;
    for (int64_t panels = rn_cpu_divide_up(w->n, p->width), count; first < end; first += count) {
        int64_t column = first % panels * p->width;
        int64_t start = rn_view_position(&w->starts, &w->matrices, first / panels);
        count = RN_MIN(RN_MIN(end - first, panels - first % panels), PACKED_TOGETHER);
        rn_cpu_pack_block(job->kernel->isa, p,
                          rn_cpu_element(job->to, first * p->width * w->k, p->size),
                          rn_cpu_element(job->from, start + column * w->column, p->size), w->k,
                          RN_MIN(w->n - column, count * p->width));
    }
}

static void pack_matrices(packing job) {
    const rn_cpu_gemm *p = job.product;
    rn_cpu_thread_pool *pool = job.kernel->cpu->threads;
    int64_t panels =
        rn_shape_count(&p->weights.matrices) * rn_cpu_divide_up(p->weights.n, p->width);
    rn_cpu_split split =
        rn_cpu_split_work_coarsely(pool, panels, 0.5 * (double)(panels * p->width * p->weights.k));
    rn_cpu_parallel_for(pool, &split, pack_items, &job);
}

/* Constant weights may be halves, though the product is in f32, or may have to be gathered. */
static rn_status derive_packed(void *context, const rn_constant *constant, void *memory) {
    packing job = *(const packing *)context;
    rn_operand source = job.kernel->desc->operands[1];
    void *copy = NULL;
    if (job.gather || rn_dtype_in(source.dtype, RN_HALVES)) {
        copy = rn_alloc((size_t)source.count * job.product->size);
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

static void add_move(rn_fingerprint *layout, const rn_cpu_copy_plan *move) {
    const int64_t facts[] = {move->from.offset, move->rows, move->columns, move->from_block.row,
                             move->from_block.column};
    size_t bytes = (size_t)move->blocks.rank * sizeof(int64_t);
    rn_fingerprint_add(layout, facts, sizeof facts);
    rn_fingerprint_add(layout, move->blocks.dims, bytes);
    rn_fingerprint_add(layout, move->from.strides, bytes);
    rn_fingerprint_add(layout, move->to.strides, bytes);
}

rn_status rn_cpu_gemm_prepack(rn_cpu_kernel *kernel, rn_constant *constant,
                              const rn_cpu_copy_plan *gather, rn_cpu_gemm *p) {
    const rn_cpu_weights *w = &p->weights;
    const int64_t facts[] = {
        kernel->desc->operands[1].dtype, p->width, w->k, w->n, w->row, w->column, w->starts.offset};
    rn_fingerprint layout = {0};
    rn_fingerprint_add(&layout, facts, sizeof facts);
    for (int axis = 0; axis < w->matrices.rank; axis++) {
        if (w->matrices.dims[axis] == 1)
            continue;
        rn_fingerprint_add_int(&layout, w->matrices.dims[axis]);
        rn_fingerprint_add_int(&layout, w->starts.strides[axis]);
    }
    if (gather)
        add_move(&layout, gather);
    size_t bytes = (size_t)(rn_shape_count(&w->matrices) * rn_cpu_packed_count(p)) * p->size;
    kernel->base.absorbed_inputs = 1U << 1;
    RN_TRY(rn_constant_derive(constant, &kernel->cpu->base, layout, bytes, derive_packed,
                              &(packing){.kernel = kernel, .product = p, .gather = gather},
                              &p->packed));
    kernel->base.weights = (rn_extent){p->packed, bytes};
    return RN_OK;
}
