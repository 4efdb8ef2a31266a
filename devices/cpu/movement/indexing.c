/* Gathers, scatters, and the coordinates of true elements. */
#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/movement/copy.h"

enum { WORD = 4 };

static int64_t load_index(const rn_kernel_desc *desc, const void *indices, int64_t i) {
    return desc->operands[1].dtype == RN_I32 ? ((const int32_t *)indices)[i]
                                             : ((const int64_t *)indices)[i];
}

/* The slice of table `table` that the indices from `at` on pick. */
static inline int64_t find_slice(const rn_cpu_call *call, const rn_gather_desc *g, int64_t table,
                                 int64_t at) {
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    for (int axis = 0; axis < g->depth; axis++) {
        int64_t index = load_index(desc, call->operands[1], at + axis);
        table = table * g->lengths[axis] + index + (index < 0 ? g->lengths[axis] : 0);
    }
    return table;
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
        for (int64_t stop = RN_MIN(end, (table + 1) * g.count); first < stop;
             first++, at += g.depth, out += bytes)
            rn_cpu_copy_element(out, rn_cpu_element(data, find_slice(call, &g, table, at), bytes),
                                bytes);
    }
    return RN_NO_FAULT;
}

/* The same for slices of four bytes along one axis, where finding a slice is most of the work. */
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

/* Checks the indices first and in order, so that the error is always about the same one. */
static rn_status launch_checked(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                                void *scratch) {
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
    kernel->base.launch = launch_checked;
    size_t bytes = (size_t)g->inner * rn_dtype_size(kernel->desc->operands[0].dtype);
    rn_cpu_set_task(kernel, g->depth == 1 && bytes == WORD ? gather_words : gather_slices, slices,
                    (double)slices * (2 + 0.15 * (double)g->inner));
    return RN_OK;
}

const rn_cpu_method rn_cpu_gather_method = {"gather", sizeof(rn_cpu_kernel), NULL, prepare_gather};

typedef struct scatter_kernel {
    rn_cpu_kernel base;
    rn_cpu_loop *combine; /* NULL to store */
    int64_t table_slices;
} scatter_kernel;

/* An item is a slice of the result. A thread looks through all the updates for its own slices, so
 * each slice takes them in order. */
static rn_fault scatter_slices(const rn_cpu_call *call, int64_t first, int64_t end) {
    const scatter_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_gather_desc g = desc->gather;
    size_t bytes = (size_t)g.inner * rn_dtype_size(desc->operands[0].dtype);
    void *result = call->operands[desc->input_count], *own = rn_cpu_element(result, first, bytes);
    if (desc->input_count == 2)
        memset(own, 0, (size_t)(end - first) * bytes);
    else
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
    base->base.launch = launch_checked;
    base->task = scatter_slices;
    base->split = rn_cpu_split_work_coarsely(base->cpu->threads, slices,
                                             0.2 * (double)(updates.count + count));
    return RN_OK;
}

const rn_cpu_method rn_cpu_scatter_method = {"scatter", sizeof(scatter_kernel), takes_scatter,
                                             prepare_scatter};

static int64_t count_true(const uint8_t *truths, int64_t count) {
    enum { BLOCK = 240 }; /* whose sum fits a byte, so that the loop stays in narrow lanes */
    int64_t total = 0, at = 0;
    for (; at + BLOCK <= count; at += BLOCK) {
        uint8_t sum = 0;
        for (int i = 0; i < BLOCK; i++)
            sum = (uint8_t)(sum + (truths[at + i] != 0));
        total += sum;
    }
    for (; at < count; at++)
        total += truths[at] != 0;
    return total;
}

/* Lists up to `room` true columns of a row. It writes every column down and keeps only those, to
 * spare a branch that could not be predicted. */
static int64_t list_true(int64_t *out, int rank, int64_t room, const uint8_t *row, int64_t width) {
    int64_t found = 0;
    for (int64_t j = 0; j < width && found < room; j++) {
        out[found * rank] = j;
        found += row[j] != 0;
    }
    return found;
}

static rn_fault compact(const rn_cpu_call *call, int64_t first, int64_t end) {
    (void)first;
    (void)end;
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    const rn_shape *shape = &desc->compact;
    const uint8_t *row = call->operands[0];
    int rank = shape->rank, last = rank - 1;
    int64_t width = shape->dims[last], total = count_true(row, desc->operands[0].count);
    int64_t rows = desc->operands[1].count / rank, listed = RN_MIN(rows, total);
    int64_t point[RN_MAX_RANK] = {0}, *out = call->operands[1];
    for (int64_t left = listed; left; row += width) {
        int64_t found = list_true(out + last, rank, left, row, width);
        for (int axis = 0; axis < last; axis++)
            for (int64_t i = 0; i < found; i++)
                out[i * rank + axis] = point[axis];
        out += found * rank;
        left -= found;
        for (int axis = last - 1; axis >= 0 && ++point[axis] == shape->dims[axis]; axis--)
            point[axis] = 0;
    }
    memset(out, 0, (size_t)((rows - listed) * rank) * sizeof *out);
    *(int64_t *)call->operands[2] = total;
    return RN_NO_FAULT;
}

static rn_status prepare_compact(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    rn_cpu_set_task(kernel, compact, 1, 0);
    return RN_OK;
}

const rn_cpu_method rn_cpu_compact_method = {"compact", sizeof(rn_cpu_kernel), NULL,
                                             prepare_compact};
