/* Gather and scatter. A table is the data for one point of [batch, outer], and a slice is the
 * `inner` adjacent elements that one tuple of indices picks from it. */
#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/movement/copy.h"

enum { WORD = 4 }; /* bytes */

static const double nanoseconds_per_lookup = 2, nanoseconds_per_gathered_element = 0.15;
static const double nanoseconds_per_scattered_element = 0.2;

static int64_t load_index(const rn_kernel_desc *desc, const void *indices, int64_t i) {
    return desc->operands[1].dtype == RN_I32 ? ((const int32_t *)indices)[i]
                                             : ((const int64_t *)indices)[i];
}

/* The slice that the tuple of indices at `at` picks from `table`, counted over all of
 * the tables. */
static inline int64_t find_slice(const rn_cpu_call *call, const rn_gather_desc *g, int64_t table,
                                 int64_t at) {
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    int64_t slice = table;
    for (int axis = 0; axis < g->depth; axis++) {
        int64_t index = load_index(desc, call->operands[1], at + axis);
        slice = slice * g->lengths[axis] + index + (index < 0 ? g->lengths[axis] : 0);
    }
    return slice;
}

/* An item is a slice of the output. */
static rn_fault gather_slices(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    const rn_gather_desc g = desc->gather;
    const void *data = call->operands[0];
    size_t bytes = (size_t)g.inner * rn_dtype_size(desc->operands[0].dtype);
    char *out = rn_cpu_element(call->operands[2], first, bytes);
    for (int64_t table = first / g.count; first < end; table++) {
        int64_t at = (table / g.outer * g.count + first - table * g.count) * g.depth;
        int64_t stop = RN_MIN(end, (table + 1) * g.count);
        for (; first < stop; first++) {
            const void *slice = rn_cpu_element(data, find_slice(call, &g, table, at), bytes);
            rn_cpu_copy_element(out, slice, bytes);
            at += g.depth;
            out += bytes;
        }
    }
    return RN_NO_FAULT;
}

/* A fast path for 4-byte slices along one axis, where finding a slice costs more than
 * copying it. */
static rn_fault gather_words(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    const rn_gather_desc g = desc->gather;
    const bool is_narrow = desc->operands[1].dtype == RN_I32;
    const int32_t *narrow = call->operands[1];
    const int64_t *wide = call->operands[1], length = g.lengths[0];
    char *out = call->operands[2];
    for (int64_t table = first / g.count; first < end; table++) {
        const char *words = rn_cpu_element(call->operands[0], table * length, WORD);
        int64_t at = table / g.outer * g.count + first - table * g.count;
        for (int64_t stop = RN_MIN(end, (table + 1) * g.count); first < stop; first++, at++) {
            int64_t index = is_narrow ? narrow[at] : wide[at];
            memcpy(out + first * WORD, words + (index < 0 ? index + length : index) * WORD, WORD);
        }
    }
    return RN_NO_FAULT;
}

/* Checks all of the indices first, in order and on one thread, so that an error always names the
 * same one. */
rn_status rn_cpu_launch_with_indices(const rn_kernel *kernel, rn_stream *stream,
                                     void *const *operands, void *scratch) {
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)kernel)->desc;
    const rn_gather_desc *g = &desc->gather;
    for (int64_t i = 0, axis = 0; i < desc->operands[1].count; i++) {
        int64_t index = load_index(desc, operands[1], i), length = g->lengths[axis];
        if (index >= length || index < (g->wrap_negative ? -length : 0))
            return rn_fault_status(RN_FAULT_INDEX, index, length);
        if (++axis == g->depth)
            axis = 0;
    }
    return rn_cpu_launch(kernel, stream, operands, scratch);
}

static rn_status prepare_gather(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_gather_desc *g = &kernel->desc->gather;
    int64_t slices = g->batch * g->outer * g->count;
    kernel->base.launch = rn_cpu_launch_with_indices;
    size_t bytes = (size_t)g->inner * rn_dtype_size(kernel->desc->operands[0].dtype);
    rn_cpu_set_task(kernel, g->depth == 1 && bytes == WORD ? gather_words : gather_slices, slices,
                    (double)slices * (nanoseconds_per_lookup +
                                      nanoseconds_per_gathered_element * (double)g->inner));
    return RN_OK;
}

const rn_cpu_method rn_cpu_gather_method = {"gather", sizeof(rn_cpu_kernel), NULL, prepare_gather};

typedef struct scatter_kernel {
    rn_cpu_kernel base;
    rn_cpu_loop *combine; /* NULL if updates are simply stored */
    int64_t table_slices;
} scatter_kernel;

/* An item is a slice of the result. Each thread scans all of the updates and applies those that
 * fall in its own range. That needs no atomics, and each slice gets its updates in order. */
static rn_fault scatter_slices(const rn_cpu_call *call, int64_t first, int64_t end) {
    const scatter_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_gather_desc g = desc->gather;
    size_t bytes = (size_t)g.inner * rn_dtype_size(desc->operands[0].dtype);
    void *result = call->operands[desc->input_count], *own = rn_cpu_element(result, first, bytes);
    if (desc->input_count == 2)
        memset(own, 0, (size_t)(end - first) * bytes);
    else if (!g.is_in_place)
        memcpy(own, rn_cpu_element(call->operands[2], first, bytes), (size_t)(end - first) * bytes);
    for (int64_t table = first / kernel->table_slices; table * kernel->table_slices < end; table++)
        for (int64_t i = 0, tuples = table / g.outer * g.count; i < g.count; i++) {
            int64_t slice = find_slice(call, &g, table, (tuples + i) * g.depth);
            if (slice < first || slice >= end)
                continue;
            void *to = rn_cpu_element(result, slice, bytes);
            const void *update = rn_cpu_element(call->operands[0], table * g.count + i, bytes);
            if (kernel->combine)
                (void)kernel->combine(to, to, update, NULL, g.inner);
            else
                rn_cpu_copy_element(to, update, bytes);
        }
    return RN_NO_FAULT;
}

static bool takes_scatter(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)constants;
    rn_opcode combine = desc->gather.combine;
    return combine == RN_EW_STORE || rn_cpu_loop_find(cpu->isa, combine, desc->operands[0].dtype);
}

static rn_status prepare_scatter(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    scatter_kernel *kernel = (scatter_kernel *)base;
    const rn_gather_desc *g = &base->desc->gather;
    rn_operand updates = base->desc->operands[0];
    int64_t count = base->desc->operands[base->desc->input_count].count, slices = count / g->inner;
    if (g->combine != RN_EW_STORE)
        kernel->combine = rn_cpu_loop_find(base->isa, g->combine, updates.dtype);
    kernel->table_slices = slices / (g->batch * g->outer);
    base->base.launch = rn_cpu_launch_with_indices;
    base->task = scatter_slices;
    base->split = rn_cpu_split_work_coarsely(
        base->threads, slices,
        nanoseconds_per_scattered_element * (double)(updates.count + (g->is_in_place ? 0 : count)));
    return RN_OK;
}

const rn_cpu_method rn_cpu_scatter_method = {"scatter", sizeof(scatter_kernel), takes_scatter,
                                             prepare_scatter};
