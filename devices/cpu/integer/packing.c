/* Packs 8-bit weights into panels of quads, as signed bytes, and sums each column. With panels 2
 * wide, a matrix of 5 rows and 2 columns becomes
 *
 *     a0 a1 a2 a3  b0 b1 b2 b3      a4 0 0 0  b4 0 0 0
 *
 * Where partial sums have 16 bits, it also finds the runs of quads that cannot overflow them. */
#include <string.h>

#include "devices/cpu/integer/gemm.h"

enum {
    /* A partial sum is greatest if the activations are RN_CPU_CLIPPED_MAX at its positive weights
     * and 0 at the others. So it fits if those weights add up to this at most, and likewise the
     * negative ones. Any one step does. */
    MAX_RUN_WEIGHT = INT16_MAX / RN_CPU_CLIPPED_MAX,
    SHORT_PARTIALS = 32, /* in a row of a panel of AVX2 */
    PACKED_COLUMNS = 256 /* at once, so that the rows of a matrix are read in long runs */
};

static const double nanoseconds_per_weight = 0.5;

size_t rn_cpu_integer_panels_bytes(const rn_cpu_integer_isa *isa, int64_t panels, int64_t k) {
    int64_t quads = rn_cpu_divide_up(k, RN_CPU_QUAD);
    int64_t each = (quads + 1) * RN_CPU_QUAD * isa->panel_width + (isa->clip ? quads : 0);
    return (size_t)(panels * each);
}

rn_cpu_integer_panels rn_cpu_integer_panels_at(const rn_cpu_integer_isa *isa, void *memory,
                                               int64_t panels, int64_t k, int64_t first) {
    int64_t quads = rn_cpu_divide_up(k, RN_CPU_QUAD), width = isa->panel_width;
    int8_t *weights = memory;
    int32_t *sums = (void *)(weights + panels * quads * RN_CPU_QUAD * width);
    return (rn_cpu_integer_panels){
        .weights = weights + first * quads * RN_CPU_QUAD * width,
        .column_sums = sums + first * width,
        .run_lengths = isa->clip ? (uint8_t *)(sums + panels * width) + first * quads : NULL};
}

/* Greedy: a run ends before the first quad that could overflow any of its partial sums. */
static void find_runs(const int8_t *panel, int64_t quads, uint8_t *run_lengths) {
    int16_t up[SHORT_PARTIALS] = {0}, down[SHORT_PARTIALS] = {0};
    *run_lengths = 0;
    for (int64_t i = 0; i < quads; i++) {
        const int8_t *pairs = panel + i * 2 * SHORT_PARTIALS;
        int16_t step_up[SHORT_PARTIALS], step_down[SHORT_PARTIALS], most = 0;
        for (size_t j = 0; j < SHORT_PARTIALS; j++) {
            int16_t x = (int16_t)pairs[2 * j], y = (int16_t)pairs[2 * j + 1];
            step_up[j] = (int16_t)(RN_MAX(x, 0) + RN_MAX(y, 0));
            step_down[j] = (int16_t)(step_up[j] - x - y);
            up[j] = (int16_t)(up[j] + step_up[j]);
            down[j] = (int16_t)(down[j] + step_down[j]);
            int16_t larger = RN_MAX(up[j], down[j]);
            most = RN_MAX(most, larger);
        }
        if (most > MAX_RUN_WEIGHT || *run_lengths == UINT8_MAX) {
            memcpy(up, step_up, sizeof up);
            memcpy(down, step_down, sizeof down);
            *++run_lengths = 0;
        }
        ++*run_lengths;
    }
}

/* Interleaves up to four rows of some columns. Its inlined copy for four dense rows is
 * vectorised. */
RN_CPU_INLINE void pack_quads(int8_t *to, int32_t *sums, const uint8_t *from, int64_t row_stride,
                              int64_t column_stride, int64_t rows, int64_t columns, uint8_t flip) {
    RN_CPU_INDEPENDENT for (int64_t j = 0; j < columns; j++) {
        int16_t sum = 0;
        RN_CPU_UNROLL for (int64_t i = 0; i < rows; i++) {
            int8_t weight = (int8_t)(from[i * row_stride + j * column_stride] ^ flip);
            to[j * RN_CPU_QUAD + i] = weight;
            sum = (int16_t)(sum + weight);
        }
        sums[j] += sum;
    }
}

void rn_cpu_integer_pack(const rn_cpu_kernel *kernel, const rn_cpu_integer_weights *w,
                         const uint8_t *from, int64_t columns, rn_cpu_integer_panels to) {
    const rn_cpu_integer_isa *isa = kernel->cpu->integer_isa;
    uint8_t flip = kernel->desc->operands[RN_INTEGER_B].dtype == RN_U8 ? RN_CPU_SIGN_BIT : 0;
    int64_t width = isa->panel_width, depth = rn_cpu_round_up(w->k, RN_CPU_QUAD);
    memset(to.column_sums, 0, (size_t)rn_cpu_round_up(columns, width) * sizeof(int32_t));
    for (int64_t k = 0; k < w->k; k += RN_CPU_QUAD)
        for (int64_t j = 0; j < columns; j += width) {
            int8_t *step = to.weights + j * depth + k * width;
            const uint8_t *first = from + k * w->row_stride + j * w->column_stride;
            int64_t rows = RN_MIN(w->k - k, RN_CPU_QUAD), count = RN_MIN(columns - j, width);
            int32_t *sums = to.column_sums + j;
            if (rows < RN_CPU_QUAD || count < width)
                memset(step, 0, (size_t)width * RN_CPU_QUAD);
            if (rows == RN_CPU_QUAD && w->column_stride == 1)
                pack_quads(step, sums, first, w->row_stride, 1, RN_CPU_QUAD, count, flip);
            else
                pack_quads(step, sums, first, w->row_stride, w->column_stride, rows, count, flip);
        }
    int64_t quads = depth / RN_CPU_QUAD;
    for (int64_t j = 0; isa->clip && j < columns; j += width)
        find_runs(to.weights + j * depth, quads, to.run_lengths + j / width * quads);
}

typedef struct packing_job {
    const rn_cpu_kernel *kernel;
    const rn_cpu_integer_weights *weights;
    const uint8_t *from;
    void *to;
} packing_job;

/* An item is PACKED_COLUMNS columns of one matrix. */
static void pack_items(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const packing_job *job = context;
    const rn_cpu_integer_isa *isa = job->kernel->cpu->integer_isa;
    const rn_cpu_integer_weights *w = job->weights;
    int64_t items = rn_cpu_divide_up(w->n, PACKED_COLUMNS);
    int64_t panels = rn_cpu_divide_up(w->n, isa->panel_width);
    for (int64_t i = first; i < end; i++) {
        int64_t matrix = i / items, column = i % items * PACKED_COLUMNS;
        rn_cpu_integer_pack(job->kernel, w,
                            job->from + w->offset + matrix * w->matrix_stride +
                                column * w->column_stride,
                            RN_MIN(w->n - column, PACKED_COLUMNS),
                            rn_cpu_integer_panels_at(isa, job->to, w->matrices * panels, w->k,
                                                     matrix * panels + column / isa->panel_width));
    }
}

static rn_status derive_packed(void *context, const rn_constant *constant, void *memory) {
    packing_job job = *(const packing_job *)context;
    const rn_cpu_integer_weights *w = job.weights;
    rn_cpu_thread_pool *pool = job.kernel->cpu->threads;
    job.from = constant->data;
    job.to = memory;
    rn_cpu_split split =
        rn_cpu_split_work(pool, w->matrices * rn_cpu_divide_up(w->n, PACKED_COLUMNS),
                          nanoseconds_per_weight * (double)(w->matrices * w->k * w->n));
    rn_cpu_parallel_for(pool, &split, pack_items, &job);
    return RN_OK;
}

rn_status rn_cpu_integer_prepack(rn_cpu_kernel *kernel, const rn_cpu_integer_weights *w,
                                 rn_constant *constant, void **out) {
    const rn_cpu_integer_isa *isa = kernel->cpu->integer_isa;
    rn_fingerprint layout = {0};
    rn_fingerprint_add(&layout, isa->name, strlen(isa->name));
    rn_fingerprint_add(&layout, w, sizeof *w);
    rn_fingerprint_add_int(&layout, kernel->desc->operands[RN_INTEGER_B].dtype);
    size_t bytes = rn_cpu_integer_panels_bytes(
        isa, w->matrices * rn_cpu_divide_up(w->n, isa->panel_width), w->k);
    kernel->base.absorbed_inputs = 1U << RN_INTEGER_B;
    RN_TRY(rn_constant_derive(constant, &kernel->cpu->base, layout, bytes, derive_packed,
                              &(packing_job){.kernel = kernel, .weights = w}, out));
    kernel->weights = (rn_extent){*out, bytes};
    return RN_OK;
}
