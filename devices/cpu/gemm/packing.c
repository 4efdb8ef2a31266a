/* Lays weights out as panels for the microkernels: a block at a time, or all of a constant once. */
#include <string.h>

#include "devices/cpu/gemm/gemm.h"

enum { PACKED_TOGETHER = 8 }; /* panels */

void rn_pack_panels(const rn_isa *isa, size_t size, void *to, int64_t width, rn_grid from,
                    int64_t depth, int64_t columns) {
    if (from.column == 1 && width > 1) {
        rn_microkernels_for(isa, size)->pack(to, width, from.data, from.row, depth, columns);
        return;
    }
    for (int64_t j = 0; j < columns; j += width) {
        rn_grid panel = {rn_element(to, j * depth, size), width, 1};
        rn_grid source = {rn_element(from.data, j * from.column, size), from.row, from.column};
        if (columns - j < width)
            memset(panel.data, 0, (size_t)(depth * width) * size);
        rn_copy_grid(isa, size, panel, source, depth, RN_MIN(columns - j, width));
    }
}

void rn_pack_block(const rn_isa *isa, const rn_product *p, void *to, const void *from,
                   int64_t depth, int64_t columns) {
    rn_grid source = {(void *)from, p->weights.row, p->weights.column};
    rn_pack_panels(isa, p->size, to, p->width, source, depth, columns);
}

typedef struct packing {
    const rn_cpu_kernel *kernel;
    const rn_product *product;
    const rn_move *gather; /* or NULL */
    void *to;
    const void *from;
} packing;

/* An item is a panel. Those of one matrix go together, which reads its rows in order. */
static void pack_items(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const packing *job = context;
    const rn_product *p = job->product;
    const rn_weights *w = &p->weights;
    for (int64_t panels = rn_divide_up(w->n, p->width), count; first < end; first += count) {
        int64_t column = first % panels * p->width;
        int64_t start = rn_view_locate(&w->starts, &w->matrices, first / panels);
        count = RN_MIN(RN_MIN(end - first, panels - first % panels), PACKED_TOGETHER);
        rn_pack_block(job->kernel->isa, p, rn_element(job->to, first * p->width * w->k, p->size),
                      rn_element(job->from, start + column * w->column, p->size), w->k,
                      RN_MIN(w->n - column, count * p->width));
    }
}

static void pack_matrices(packing job) {
    const rn_product *p = job.product;
    rn_pool *pool = job.kernel->cpu->pool;
    int64_t panels = rn_shape_count(&p->weights.matrices) * rn_divide_up(p->weights.n, p->width);
    rn_split split =
        rn_pool_split_coarsely(pool, panels, 0.5 * (double)(panels * p->width * p->weights.k));
    rn_pool_share(pool, &split, pack_items, &job);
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
        rn_loop *widen = job.kernel->isa->to_f32[source.dtype];
        if (job.gather)
            rn_move_run(job.gather, job.kernel->cpu, copy, constant->data);
        else
            (void)widen(copy, constant->data, constant->data, NULL, source.count);
    }
    job.to = memory;
    job.from = copy ? copy : constant->data;
    pack_matrices(job);
    rn_free(copy);
    return RN_OK;
}

static void add_move(rn_fingerprint *layout, const rn_move *move) {
    const int64_t facts[] = {move->from.offset, move->rows, move->columns, move->from_block.row,
                             move->from_block.column};
    size_t bytes = (size_t)move->blocks.rank * sizeof(int64_t);
    rn_fingerprint_add(layout, facts, sizeof facts);
    rn_fingerprint_add(layout, move->blocks.dims, bytes);
    rn_fingerprint_add(layout, move->from.strides, bytes);
    rn_fingerprint_add(layout, move->to.strides, bytes);
}

rn_status rn_product_pack(rn_cpu_kernel *kernel, rn_constant *constant, const rn_move *gather,
                          rn_product *p) {
    const rn_weights *w = &p->weights;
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
    size_t bytes = (size_t)(rn_shape_count(&w->matrices) * rn_packed_count(p)) * p->size;
    kernel->base.absorbed_inputs = 1U << 1;
    RN_TRY(rn_constant_derive(constant, &kernel->cpu->base, layout, bytes, derive_packed,
                              &(packing){.kernel = kernel, .product = p, .gather = gather},
                              &p->packed));
    kernel->base.weights = (rn_extent){p->packed, bytes};
    return RN_OK;
}
