/* Packing for products by narrow weights. It only transposes words, and decodes nothing. */
#include "devices/cpu/narrow/panels.h"

#include <string.h>

#include "tensor/half.h"

enum { WORD = 4, HALF_WORD = 2 };

static const double nanoseconds_per_unit = 1;

rn_cpu_panels rn_cpu_panels_of(const rn_cpu_kernel *kernel, int input, int64_t columns) {
    rn_operand operand = kernel->desc->operands[input];
    int64_t size = (int64_t)rn_dtype_size(operand.dtype), length = operand.count / columns;
    int64_t multiple = size == HALF_WORD ? RN_CPU_LONG_GROUP : WORD / size;
    int64_t unit = operand.dtype == RN_F16 ? HALF_WORD : WORD;
    return (rn_cpu_panels){.columns = columns,
                           .row_bytes = length * size,
                           .unit_bytes = unit,
                           .units = rn_cpu_round_up(length, multiple) * size / unit,
                           .width = rn_cpu_narrow_width(kernel->isa)};
}

/* The last group of codes may run on past its panel, to no effect, since the input is zero there.
 * Halves could be NaN, and so are padded instead. The spare bytes also have room for a header. */
size_t rn_cpu_panel_bytes(const rn_cpu_panels *p, int64_t columns) {
    return (size_t)(rn_cpu_round_up(columns, p->width) * p->units * p->unit_bytes +
                    RN_CPU_LONG_GROUP * p->width);
}

static char *first_unit(const rn_cpu_panels *p, int64_t column) {
    int64_t within = column % p->width;
    return (char *)p->data + ((column - within) * p->units + within) * p->unit_bytes;
}

/* Copies one column, between a row and its place in a panel. */
static void copy_units(const rn_cpu_panels *p, char *to, int64_t to_step, const char *from,
                       int64_t from_step) {
    int64_t left = p->row_bytes, size = p->unit_bytes;
    for (; left >= size; left -= size, to += to_step, from += from_step) {
        if (size == WORD)
            memcpy(to, from, WORD);
        else
            memcpy(to, from, HALF_WORD);
    }
    if (left)
        memcpy(to, from, (size_t)left);
}

void rn_cpu_unpack_column(const rn_cpu_panels *p, int64_t column, void *to) {
    copy_units(p, to, p->unit_bytes, first_unit(p, column), p->width * p->unit_bytes);
}

typedef struct packing_job {
    const rn_cpu_kernel *kernel;
    rn_cpu_panels panels;
    const char *from;
} packing_job;

static void pack_panels(void *context, int64_t first, int64_t end, int worker) {
    (void)worker;
    const packing_job *job = context;
    const rn_cpu_panels *p = &job->panels;
    for (int64_t column = first * p->width; column < RN_MIN(end * p->width, p->columns); column++) {
        char *to = first_unit(p, column);
        if (column % p->width == 0)
            memset(to, 0, (size_t)(p->units * p->width * p->unit_bytes));
        copy_units(p, to, p->width * p->unit_bytes, job->from + column * p->row_bytes,
                   p->unit_bytes);
    }
}

rn_cpu_panels rn_cpu_pack_columns(const rn_cpu_panels *layout, void *to, const void *from,
                                  int64_t first, int64_t count) {
    packing_job job = {NULL, *layout, (const char *)from + first * layout->row_bytes};
    job.panels.columns = count;
    job.panels.data = to;
    pack_panels(&job, 0, rn_cpu_divide_up(count, layout->width), 0);
    return job.panels;
}

/* ---- Constants ---- */

static void pack_in_parallel(packing_job job, const void *from, void *to) {
    rn_cpu_thread_pool *pool = job.kernel->cpu->threads;
    const rn_cpu_panels *p = &job.panels;
    job.from = from;
    job.panels.data = to;
    rn_cpu_split split =
        rn_cpu_split_work_coarsely(pool, rn_cpu_divide_up(p->columns, p->width),
                                   nanoseconds_per_unit * (double)(p->columns * p->units));
    rn_cpu_parallel_for(pool, &split, pack_panels, &job);
}

static rn_status derive_weights(void *context, const rn_constant *constant, void *memory) {
    pack_in_parallel(*(const packing_job *)context, constant->data, memory);
    return RN_OK;
}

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
        job.panels.unit_bytes = HALF_WORD;
    }
    pack_in_parallel(job, is_f16 ? (const void *)halves : numbers,
                     (char *)memory + RN_CPU_CACHE_LINE);
    rn_free(halves);
    return RN_OK;
}

rn_status rn_cpu_prepack_panels(rn_cpu_kernel *kernel, rn_constant *const *constants, int input,
                                rn_cpu_panels *p) {
    const int64_t facts[] = {RN_NARROW_MATMUL, p->columns};
    rn_fingerprint layout = {0};
    rn_fingerprint_add(&layout, facts, sizeof facts);
    p->has_header = kernel->desc->operands[input].dtype == RN_F32;
    kernel->base.absorbed_inputs |= 1U << input;
    return rn_constant_derive(constants[input], &kernel->cpu->base, layout,
                              rn_cpu_panel_bytes(p, p->columns),
                              p->has_header ? derive_numbers : derive_weights,
                              &(packing_job){.kernel = kernel, .panels = *p}, &p->data);
}

rn_cpu_block_numbers rn_cpu_block_numbers_at(const rn_cpu_panels *numbers, int64_t column,
                                             int64_t block) {
    if (!numbers->data)
        return (rn_cpu_block_numbers){0};
    bool is_f16 = numbers->has_header && *(const bool *)numbers->data;
    int64_t at = (column * numbers->units + block * numbers->width) * (is_f16 ? HALF_WORD : WORD);
    return (rn_cpu_block_numbers){
        (const char *)numbers->data + (numbers->has_header ? RN_CPU_CACHE_LINE : 0) + at, is_f16};
}
