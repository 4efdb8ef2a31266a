/* Prepacking for products by narrow weights. It only transposes words, and decodes nothing. */
#include "devices/cpu/narrow/panels.h"

#include <string.h>

#include "tensor/half.h"

enum {
    WORD = 4,
    /* Packed numbers start with a cache line, whose first byte says whether they are f16. */
    HEADER_BYTES = RN_CPU_CACHE_LINE
};

static const double nanoseconds_per_unit = 1;

typedef struct packing_job {
    const rn_cpu_kernel *kernel;
    rn_cpu_panels panels;
    const char *from;
} packing_job;

static int64_t count_panels(const rn_cpu_panels *p) {
    return rn_cpu_divide_up(p->columns, p->width);
}

static size_t packed_bytes(const rn_cpu_panels *p) {
    return (size_t)(count_panels(p) * p->units * p->width * p->unit_bytes);
}

static void pack_panels(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const packing_job *job = context;
    const rn_cpu_panels p = job->panels;
    int64_t step = p.width * p.unit_bytes, whole = p.row_bytes - p.row_bytes % p.unit_bytes;
    for (int64_t column = first * p.width; column < RN_MIN(end * p.width, p.columns); column++) {
        char *to = (char *)p.data + column / p.width * p.units * step;
        if (column % p.width == 0)
            memset(to, 0, (size_t)(p.units * step));
        to += column % p.width * p.unit_bytes;
        const char *from = job->from + column * p.row_bytes;
        for (int64_t i = 0; i < whole; i += p.unit_bytes, to += step) {
            if (p.unit_bytes == WORD)
                memcpy(to, from + i, WORD);
            else
                memcpy(to, from + i, sizeof(uint16_t));
        }
        if (whole < p.row_bytes)
            memcpy(to, from + whole, (size_t)(p.row_bytes - whole));
    }
}

static void pack(packing_job job, const void *from, void *to) {
    rn_cpu_thread_pool *pool = job.kernel->cpu->threads;
    job.from = from;
    job.panels.data = to;
    double units = (double)(job.panels.columns * job.panels.units);
    rn_cpu_split split =
        rn_cpu_split_work_coarsely(pool, count_panels(&job.panels), nanoseconds_per_unit * units);
    rn_cpu_parallel_for(pool, &split, pack_panels, &job);
}

static rn_status derive(rn_cpu_kernel *kernel, rn_constant *const *constants, int input,
                        rn_derive *fill, size_t extra_bytes, rn_cpu_panels *p) {
    const int64_t facts[] = {RN_NARROW_MATMUL, p->columns, p->unit_bytes, (int64_t)extra_bytes};
    rn_fingerprint layout = {0};
    rn_fingerprint_add(&layout, facts, sizeof facts);
    kernel->base.absorbed_inputs |= 1U << input;
    return rn_constant_derive(constants[input], &kernel->cpu->base, layout,
                              packed_bytes(p) + extra_bytes, fill,
                              &(packing_job){.kernel = kernel, .panels = *p}, &p->data);
}

/* ---- Weights ---- */

/* The last group of codes may run on past its panel, to no effect, since the input is zero there.
 * Halves could be NaN, and so are padded instead. */
static size_t overrun_bytes(const rn_cpu_panels *p) {
    return (size_t)(RN_CPU_LONG_GROUP * p->width);
}

static rn_status derive_weights(void *context, const rn_constant *constant, void *memory) {
    const packing_job *job = context;
    pack(*job, constant->data, memory);
    memset((char *)memory + packed_bytes(&job->panels), 0, overrun_bytes(&job->panels));
    return RN_OK;
}

rn_status rn_cpu_pack_narrow_weights(rn_cpu_kernel *kernel, rn_constant *const *constants,
                                     int input, int64_t columns, rn_cpu_panels *out) {
    rn_operand weights = kernel->desc->operands[input];
    int64_t size = (int64_t)rn_dtype_size(weights.dtype), length = weights.count / columns;
    int64_t padded = rn_cpu_round_up(length, weights.dtype == RN_U8 ? WORD : RN_CPU_LONG_GROUP);
    int64_t unit = weights.dtype == RN_F16 ? size : WORD;
    *out = (rn_cpu_panels){
        columns, length * size, unit, padded * size / unit, rn_cpu_narrow_width(kernel->isa), NULL};
    RN_TRY(derive(kernel, constants, input, derive_weights, overrun_bytes(out), out));
    kernel->weights = (rn_extent){out->data, packed_bytes(out)};
    return RN_OK;
}

/* ---- Scales and zero points ---- */

static rn_status derive_numbers(void *context, const rn_constant *constant, void *memory) {
    packing_job job = *(const packing_job *)context;
    const float *numbers = constant->data;
    size_t count = (size_t)constant->bytes / sizeof *numbers, exact = 0;
    uint16_t *halves = rn_alloc(count * sizeof *halves);
    if (!halves)
        return rn_out_of_memory();
    (void)job.kernel->isa->from_f32[RN_F16](halves, numbers, numbers, NULL, (int64_t)count);
    while (exact < count && rn_f16_to_f32(halves[exact]) == numbers[exact])
        exact++;
    bool is_f16 = *(bool *)memory = exact == count;
    if (is_f16) {
        job.panels.row_bytes /= 2;
        job.panels.unit_bytes /= 2;
    }
    pack(job, is_f16 ? (const void *)halves : numbers, (char *)memory + HEADER_BYTES);
    rn_free(halves);
    return RN_OK;
}

rn_status rn_cpu_pack_block_numbers(rn_cpu_kernel *kernel, rn_constant *const *constants, int input,
                                    int64_t columns, rn_cpu_panels *out) {
    int64_t blocks = kernel->desc->operands[input].count / columns;
    *out = (rn_cpu_panels){columns, blocks * WORD, WORD, blocks, rn_cpu_narrow_width(kernel->isa),
                           NULL};
    return derive(kernel, constants, input, derive_numbers, HEADER_BYTES, out);
}

rn_cpu_block_numbers rn_cpu_block_numbers_at(const rn_cpu_panels *numbers, int64_t panel,
                                             int64_t block) {
    if (!numbers->data)
        return (rn_cpu_block_numbers){0};
    bool is_f16 = *(const bool *)numbers->data;
    int64_t at = (panel * numbers->units + block) * numbers->width * (is_f16 ? WORD / 2 : WORD);
    return (rn_cpu_block_numbers){(const char *)numbers->data + HEADER_BYTES + at, is_f16};
}
