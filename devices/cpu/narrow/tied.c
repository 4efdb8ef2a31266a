/* Gathers the rows of a table that is also a product's weights, as a language model's embedding
 * often is. They are read out of the product's panels, so that the table is in memory only once. */
#include "devices/cpu/gemm/gemm.h"
#include "devices/cpu/narrow/panels.h"

/* Fewer rows are not packed into full panels, and are not worth a slower gather. */
enum { MIN_ROWS = 256 };

static const double nanoseconds_per_unit = 2; /* each is in a cache line of its own */

typedef struct tied_kernel {
    rn_cpu_kernel base;
    rn_cpu_panels table;
} tied_kernel;

static rn_fault gather_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const tied_kernel *kernel = call->kernel;
    const rn_cpu_panels *table = &kernel->table;
    rn_dtype dtype = kernel->base.desc->operands[1].dtype;
    for (int64_t i = first; i < end; i++) {
        int64_t row = rn_scalar_load(dtype, call->operands[1], i).i;
        rn_cpu_unpack_column(table, row < 0 ? row + table->columns : row,
                             (char *)call->operands[2] + i * table->row_bytes);
    }
    return RN_NO_FAULT;
}

static rn_status share_gemm_panels(tied_kernel *kernel, rn_constant *constant) {
    const rn_gather_desc *g = &kernel->base.desc->gather;
    int64_t n = g->lengths[0];
    rn_cpu_gemm gemm = {
        .weights = {.k = g->inner, .n = n, .row_stride = 1, .column_stride = g->inner},
        .size = sizeof(float),
        .panel_width = rn_cpu_panel_width(&kernel->base.isa->f32_gemm, n)};
    RN_TRY(rn_cpu_gemm_prepack(&kernel->base, constant, NULL, &gemm));
    kernel->table.width = gemm.panel_width;
    kernel->table.data = gemm.prepacked;
    return RN_OK;
}

static rn_status prepare_tied(rn_cpu_kernel *base, rn_constant *const *constants) {
    tied_kernel *kernel = (tied_kernel *)base;
    const rn_gather_desc *g = &base->desc->gather;
    kernel->table = rn_cpu_panels_of(base, 0, g->lengths[0]);
    if (base->desc->operands[0].dtype == RN_F32)
        RN_TRY(share_gemm_panels(kernel, constants[0]));
    else
        RN_TRY(rn_cpu_prepack_panels(base, constants, 0, &kernel->table));
    base->weights = (rn_extent){0};
    base->base.launch = rn_cpu_launch_with_indices;
    rn_cpu_set_task(base, gather_rows, g->count,
                    nanoseconds_per_unit * (double)(g->count * kernel->table.units));
    return RN_OK;
}

static bool takes_tied(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    const rn_gather_desc *g = &desc->gather;
    const unsigned dtypes = RN_HALVES | RN_ONLY(RN_F32) | RN_ONLY(RN_U8);
    /* A product in another segment shows only by having packed the table already. */
    return constants[0] && (g->is_tied || constants[0]->derived) &&
           g->batch * g->outer * g->depth == 1 && g->lengths[0] >= MIN_ROWS &&
           rn_dtype_in(desc->operands[0].dtype, dtypes);
}

const rn_cpu_method rn_cpu_tied_gather_method = {"gather from panels", sizeof(tied_kernel),
                                                 takes_tied, prepare_tied};
