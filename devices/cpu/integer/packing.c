/* Packs 8-bit weights into panels of quads, as signed bytes, and sums each column. With panels 2
 * wide, a matrix of 5 rows and 2 columns becomes
 *
 *     a0 a1 a2 a3  b0 b1 b2 b3      a4 0 0 0  b4 0 0 0
 *
 * Where partial sums have 16 bits, it also finds the runs of quads that cannot overflow them. */
#include <string.h>

#include "devices/cpu/integer/gemm.h"

enum {
    SHORT_PARTIALS = 32, /* in a row of a panel of AVX2 */
    PACKED_COLUMNS = 256 /* at once, so that the rows of a matrix are read in long runs */
};

static const double nanoseconds_per_weight = 0.5;

size_t rn_cpu_integer_panels_bytes(const rn_cpu_integer_isa *isa, int64_t panels, int64_t k) {
    int64_t quads = rn_cpu_divide_up(k, RN_CPU_QUAD);
    int64_t each =
        (quads + 1) * RN_CPU_QUAD * isa->panel_width + (isa->clip ? RN_CPU_RANGES * quads : 0);
    return (size_t)(panels * each) + 1;
}

rn_cpu_integer_panels rn_cpu_integer_panels_at(const rn_cpu_integer_isa *isa, void *memory,
                                               int64_t panels, int64_t k, int64_t first) {
    int64_t quads = rn_cpu_divide_up(k, RN_CPU_QUAD), width = isa->panel_width;
    int8_t *weights = memory;
    int32_t *sums = (void *)(weights + panels * quads * RN_CPU_QUAD * width);
    uint8_t *runs = (uint8_t *)(sums + panels * width);
    int64_t run_bytes = isa->clip ? RN_CPU_RANGES * quads : 0;
    return (rn_cpu_integer_panels){.weights = weights + first * quads * RN_CPU_QUAD * width,
                                   .column_sums = sums + first * width,
                                   .run_lengths = runs + first * run_bytes,
                                   .wide_ceiling = runs + panels * run_bytes};
}

/* A partial sum is greatest if the activations are at their ceiling where its weights are positive,
 * and 0 elsewhere. So it fits if the ceiling times the sum of those weights does, and likewise for
 * the negative ones. A run ends before the first quad that would break that for any partial sum.
 * Returns the greatest such sum of one quad's weights. */
static int find_runs(const int8_t *panel, int64_t quads, int ceiling, uint8_t *run_lengths) {
    int16_t up[SHORT_PARTIALS] = {0}, down[SHORT_PARTIALS] = {0}, heaviest[SHORT_PARTIALS] = {0};
    int limit = INT16_MAX / ceiling, length = 0;
    for (int64_t i = 0; i < quads; i++) {
        const int8_t *pairs = panel + i * 2 * SHORT_PARTIALS;
        int16_t step_up[SHORT_PARTIALS], step_down[SHORT_PARTIALS], most = 0;
        for (size_t j = 0; j < SHORT_PARTIALS; j++) {
            int16_t x = (int16_t)pairs[2 * j], y = (int16_t)pairs[2 * j + 1];
            step_up[j] = (int16_t)(RN_MAX(x, 0) + RN_MAX(y, 0));
            step_down[j] = (int16_t)(step_up[j] - x - y);
            up[j] = (int16_t)(up[j] + step_up[j]);
            down[j] = (int16_t)(down[j] + step_down[j]);
            int16_t step = RN_MAX(step_up[j], step_down[j]), run = RN_MAX(up[j], down[j]);
            heaviest[j] = RN_MAX(heaviest[j], step);
            most = RN_MAX(most, run);
        }
        if (most > limit || length == UINT8_MAX) {
            memcpy(up, step_up, sizeof up);
            memcpy(down, step_down, sizeof down);
            *run_lengths++ = (uint8_t)length;
            length = 0;
        }
        length++;
    }
    *run_lengths = (uint8_t)length;
    int16_t most = 0;
    for (size_t j = 0; j < SHORT_PARTIALS; j++)
        most = RN_MAX(most, heaviest[j]);
    return most;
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

int rn_cpu_integer_pack(const rn_cpu_kernel *kernel, const rn_cpu_integer_weights *w,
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
    int heaviest = 1;
    for (int64_t j = 0; isa->clip && j < columns; j += width) {
        int weight = find_runs(to.weights + j * depth, quads, RN_CPU_NARROW_CEILING,
                               to.run_lengths + j / width * RN_CPU_RANGES * quads);
        heaviest = RN_MAX(heaviest, weight);
    }
    return RN_MIN(INT16_MAX / heaviest, UINT8_MAX);
}

typedef struct packing_job {
    const rn_cpu_kernel *kernel;
    const rn_cpu_integer_weights *weights;
    int64_t panels; /* of one matrix */
    const uint8_t *from;
    void *to;
    atomic_int wide_ceiling;
} packing_job;

static rn_cpu_integer_panels panel_of(const packing_job *job, int64_t index) {
    return rn_cpu_integer_panels_at(job->kernel->cpu->integer_isa, job->to,
                                    job->weights->matrices * job->panels, job->weights->k, index);
}

/* An item is a panel. Adjacent ones are packed together. */
static void pack_panels(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    packing_job *job = context;
    const rn_cpu_integer_weights *w = job->weights;
    int64_t width = job->kernel->cpu->integer_isa->panel_width;
    while (first < end) {
        int64_t column = first % job->panels * width;
        int64_t columns = RN_MIN(RN_MIN(w->n - column, PACKED_COLUMNS), (end - first) * width);
        int64_t at = w->offset + first / job->panels * w->matrix_stride + column * w->column_stride;
        int ceiling =
            rn_cpu_integer_pack(job->kernel, w, job->from + at, columns, panel_of(job, first));
        int lowest = job->wide_ceiling;
        while (ceiling < lowest &&
               !atomic_compare_exchange_weak(&job->wide_ceiling, &lowest, ceiling))
            continue;
        first += rn_cpu_divide_up(columns, width);
    }
}

static void find_wide_runs(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const packing_job *job = context;
    int64_t quads = rn_cpu_divide_up(job->weights->k, RN_CPU_QUAD);
    for (int64_t i = first; i < end; i++) {
        rn_cpu_integer_panels panel = panel_of(job, i);
        find_runs(panel.weights, quads, *panel.wide_ceiling,
                  panel.run_lengths + RN_CPU_WIDE_RANGE * quads);
    }
}

static rn_status derive_packed(void *context, const rn_constant *constant, void *memory) {
    packing_job *job = context;
    const rn_cpu_integer_weights *w = job->weights;
    const rn_cpu *cpu = job->kernel->cpu;
    job->from = constant->data;
    job->to = memory;
    rn_cpu_split split =
        rn_cpu_split_work_coarsely(cpu->threads, w->matrices * job->panels,
                                   nanoseconds_per_weight * (double)(w->matrices * w->k * w->n));
    rn_cpu_parallel_for(cpu->threads, &split, pack_panels, job);
    *panel_of(job, 0).wide_ceiling = (uint8_t)job->wide_ceiling;
    if (cpu->integer_isa->clip)
        rn_cpu_parallel_for(cpu->threads, &split, find_wide_runs, job);
    return RN_OK;
}

rn_status rn_cpu_integer_prepack(rn_cpu_kernel *kernel, const rn_cpu_integer_weights *w,
                                 rn_constant *constant, void **out) {
    const rn_cpu_integer_isa *isa = kernel->cpu->integer_isa;
    rn_fingerprint layout = {0};
    rn_fingerprint_add(&layout, isa->name, strlen(isa->name));
    rn_fingerprint_add(&layout, w, sizeof *w);
    rn_fingerprint_add_int(&layout, kernel->desc->operands[RN_INTEGER_B].dtype);
    packing_job job = {.kernel = kernel,
                       .weights = w,
                       .panels = rn_cpu_divide_up(w->n, isa->panel_width),
                       .wide_ceiling = UINT8_MAX};
    size_t bytes = rn_cpu_integer_panels_bytes(isa, w->matrices * job.panels, w->k);
    kernel->base.absorbed_inputs = 1U << RN_INTEGER_B;
    RN_TRY(
        rn_constant_derive(constant, &kernel->cpu->base, layout, bytes, derive_packed, &job, out));
    kernel->weights = (rn_extent){*out, bytes};
    return RN_OK;
}
