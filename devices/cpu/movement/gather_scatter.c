/* Gather and scatter. A table is the data for one point of [batch, outer], and a slice is the
 * `inner` adjacent elements that one tuple of indices picks from it. Both kernels first resolve a
 * chunk of tuples to slices, checking them, and then run a tight loop over those slices. */
#include "devices/cpu/elementwise/loops.h"
#include "devices/cpu/movement/copy.h"

static const double nanoseconds_per_lookup = 1, nanoseconds_per_element = 0.2;

static int64_t load_index(const void *indices, bool is_narrow, int64_t i) {
    return is_narrow ? ((const int32_t *)indices)[i] : ((const int64_t *)indices)[i];
}

/* Gives the slices of a table that tuples [first, first + count) pick, which for a skipped index is
 * negative. Returns false if an index is out of range. */
static bool resolve(const rn_cpu_call *call, int64_t *slices, int64_t first, int64_t count) {
    const rn_cpu_kernel *kernel = call->kernel;
    const rn_gather_desc *g = &kernel->desc->gather;
    bool is_narrow = kernel->desc->operands[1].dtype == RN_I32, are_inside = true;
    int axis = 0;
    do {
        int64_t indices[RN_CPU_CHUNK], *own = axis ? indices : slices, length = g->lengths[axis];
        const int64_t *from = own;
        if (g->depth == 1 && !is_narrow)
            from = (const int64_t *)call->operands[1] + first;
        for (int64_t i = 0; from == own && i < count; i++)
            own[i] = load_index(call->operands[1], is_narrow, (first + i) * g->depth + axis);
        are_inside &= kernel->isa->portable->wrap_indices(own, from, count, length,
                                                          g->wrap_negative ? length : 0,
                                                          g->skips_negative ? INT64_MIN : 0);
        for (int64_t i = 0; axis && are_inside && i < count; i++)
            slices[i] = slices[i] * length + indices[i];
    } while (++axis < g->depth);
    return are_inside;
}

/* Goes through the indices in order and on one thread, so that an error always names the same
 * one. */
static rn_status check_indices(const rn_kernel_desc *desc, const void *indices) {
    const rn_gather_desc *g = &desc->gather;
    for (int64_t i = 0, axis = 0; i < desc->operands[1].count; i++) {
        int64_t index = load_index(indices, desc->operands[1].dtype == RN_I32, i);
        int64_t length = g->lengths[axis];
        if (index >= length || (index < (g->wrap_negative ? -length : 0) && !g->skips_negative))
            return rn_fault_status(RN_FAULT_INDEX, index, length);
        if (++axis == g->depth)
            axis = 0;
    }
    return RN_OK;
}

rn_status rn_cpu_launch_with_indices(const rn_kernel *kernel, rn_stream *stream,
                                     void *const *operands, void *scratch) {
    RN_TRY(check_indices(((const rn_cpu_kernel *)kernel)->desc, operands[1]));
    return rn_cpu_launch(kernel, stream, operands, scratch);
}

/* For a task that finds bad indices itself, and may have written by then. */
static rn_status launch_checked(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                                void *scratch) {
    if (rn_cpu_launch(kernel, stream, operands, scratch))
        return check_indices(((const rn_cpu_kernel *)kernel)->desc, operands[1]);
    return RN_OK;
}

static int64_t slices_in_table(const rn_gather_desc *g) {
    int64_t slices = 1;
    for (int axis = 0; axis < g->depth; axis++)
        slices *= g->lengths[axis];
    return slices;
}

/* An item is a slice of the output. Tables that share a few tuples have them resolved once. */
static rn_fault gather_slices(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    const rn_gather_desc g = desc->gather;
    size_t bytes = (size_t)g.inner * rn_dtype_size(desc->operands[0].dtype);
    int64_t slices[RN_CPU_CHUNK], held = -1, held_count = 0, table_slices = slices_in_table(&g);
    for (int64_t table = first / g.count, count; first < end; first += count) {
        table += first == (table + 1) * g.count;
        int64_t tuple = (g.batch > 1 ? table / g.outer * g.count : 0) + first - table * g.count;
        count = RN_MIN(RN_MIN(end, (table + 1) * g.count) - first, RN_CPU_CHUNK);
        if ((tuple != held || count != held_count) && !resolve(call, slices, tuple, count))
            return RN_FAULT_INDEX;
        held = tuple;
        held_count = count;
        rn_cpu_copy_slices(rn_cpu_element(call->operands[2], first, bytes),
                           rn_cpu_element(call->operands[0], table * table_slices, bytes), slices,
                           count, bytes);
    }
    return RN_NO_FAULT;
}

static rn_status prepare_gather(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_gather_desc *g = &kernel->desc->gather;
    int64_t slices = g->batch * g->outer * g->count;
    kernel->base.launch = launch_checked;
    rn_cpu_set_task(kernel, gather_slices, slices,
                    (double)slices *
                        (nanoseconds_per_lookup + nanoseconds_per_element * (double)g->inner));
    return RN_OK;
}

const rn_cpu_method rn_cpu_gather_method = {"gather", sizeof(rn_cpu_kernel), NULL, prepare_gather};

/* ---- Scatter ---- */

/* Threads that shared a smaller table of short slices would fight over its cache lines. */
enum { MIN_SHARED_TABLE_BYTES = 1 << 20, SHORT_SLICE = 8 };

/* Adds `count` short slices to a table, skipping those whose place is negative. */
typedef void slice_adder(void *table, const void *updates, const int64_t *slices, int64_t count,
                         int64_t inner);

#define SLICE_ADDER(name, type)                                                              \
    static void name(void *table, const void *updates, const int64_t *slices, int64_t count, \
                     int64_t inner) {                                                        \
        for (int64_t j = 0; j < inner; j++) {                                                \
            type *column = (type *)table + j;                                                \
            const type *update = (const type *)updates + j;                                  \
            for (int64_t i = 0; i < count; i++, update += inner)                             \
                if (slices[i] >= 0)                                                          \
                    column[slices[i] * inner] += *update;                                    \
        }                                                                                    \
    }

SLICE_ADDER(add_f32, float)
SLICE_ADDER(add_f64, double)
SLICE_ADDER(add_32_bits, uint32_t)
SLICE_ADDER(add_64_bits, uint64_t)

typedef struct scatter_kernel {
    rn_cpu_kernel base;
    rn_cpu_loop *combine; /* NULL if updates are simply stored */
    slice_adder *add;     /* in its place, or NULL */
    bool is_half;         /* and so is combined in f32 */
    rn_cpu_cast widen, narrow;
    int64_t table_slices, item_slices;
    size_t bytes; /* of a slice */
} scatter_kernel;

static void combine_halves(const scatter_kernel *kernel, uint16_t *to, const uint16_t *update) {
    int64_t inner = kernel->base.desc->gather.inner;
    float held[RN_CPU_CHUNK], more[RN_CPU_CHUNK];
    for (int64_t i = 0; i < inner; i += RN_CPU_CHUNK) {
        int64_t count = RN_MIN(inner - i, RN_CPU_CHUNK);
        rn_cpu_cast_run(&kernel->widen, held, to + i, count);
        rn_cpu_cast_run(&kernel->widen, more, update + i, count);
        (void)kernel->combine(held, held, more, NULL, count);
        rn_cpu_cast_run(&kernel->narrow, to + i, held, count);
    }
}

RN_CPU_INLINE void store_slices(void *table, const void *updates, const int64_t *slices,
                                int64_t count, size_t bytes) {
    for (int64_t i = 0; i < count; i++)
        if (slices[i] >= 0)
            rn_cpu_copy_element(rn_cpu_element(table, slices[i], bytes),
                                rn_cpu_element(updates, i, bytes), bytes);
}

static void apply_updates(const scatter_kernel *kernel, void *table, const void *updates,
                          const int64_t *slices, int64_t count) {
    int64_t inner = kernel->base.desc->gather.inner;
    size_t bytes = kernel->bytes;
    if (kernel->add) {
        kernel->add(table, updates, slices, count, inner);
    } else if (!kernel->combine && bytes == sizeof(uint32_t)) {
        store_slices(table, updates, slices, count, sizeof(uint32_t));
    } else if (!kernel->combine) {
        store_slices(table, updates, slices, count, bytes);
    } else {
        for (int64_t i = 0; i < count; i++) {
            if (slices[i] < 0)
                continue;
            void *to = rn_cpu_element(table, slices[i], bytes);
            if (kernel->is_half)
                combine_halves(kernel, to, rn_cpu_element(updates, i, bytes));
            else
                (void)kernel->combine(to, to, rn_cpu_element(updates, i, bytes), NULL, inner);
        }
    }
}

/* Computes slices [low, high) of one table. */
static bool scatter_into(const rn_cpu_call *call, int64_t table, int64_t low, int64_t high) {
    const scatter_kernel *kernel = call->kernel;
    const rn_kernel_desc *desc = kernel->base.desc;
    const rn_gather_desc *g = &desc->gather;
    int64_t start = table * kernel->table_slices, slices[RN_CPU_CHUNK];
    void *result = rn_cpu_element(call->operands[desc->input_count], start, kernel->bytes);
    void *own = rn_cpu_element(result, low, kernel->bytes);
    size_t own_bytes = (size_t)(high - low) * kernel->bytes;
    if (desc->input_count == 2)
        memset(own, 0, own_bytes);
    else if (!g->is_in_place)
        memcpy(own, rn_cpu_element(call->operands[2], start + low, kernel->bytes), own_bytes);
    for (int64_t at = 0; at < g->count; at += RN_CPU_CHUNK) {
        int64_t count = RN_MIN(g->count - at, RN_CPU_CHUNK);
        if (!resolve(call, slices, table / g->outer * g->count + at, count))
            return false;
        for (int64_t i = 0; high - low < kernel->table_slices && i < count; i++)
            slices[i] =
                (uint64_t)slices[i] - (uint64_t)low < (uint64_t)(high - low) ? slices[i] : -1;
        apply_updates(kernel, result,
                      rn_cpu_element(call->operands[0], table * g->count + at, kernel->bytes),
                      slices, count);
    }
    return true;
}

/* An item is a slice of the result, or a whole table. Each thread scans all of a table's updates
 * and applies those in its own range. That needs no atomics, and each slice gets its updates in
 * order. */
static rn_fault scatter_slices(const rn_cpu_call *call, int64_t first, int64_t end) {
    const scatter_kernel *kernel = call->kernel;
    int64_t each = kernel->table_slices;
    first *= kernel->item_slices;
    end *= kernel->item_slices;
    for (int64_t table = first / each; table * each < end; table++)
        if (!scatter_into(call, table, RN_MAX(first - table * each, 0),
                          RN_MIN(end - table * each, each)))
            return RN_FAULT_INDEX;
    return RN_NO_FAULT;
}

static rn_status prepare_scatter(rn_cpu_kernel *base, rn_constant *const *constants) {
    static slice_adder *const adders[RN_BOOL + 1] = {
        [RN_F32] = add_f32, [RN_F64] = add_f64, [RN_I32] = add_32_bits, [RN_I64] = add_64_bits};
    (void)constants;
    scatter_kernel *kernel = (scatter_kernel *)base;
    const rn_gather_desc *g = &base->desc->gather;
    rn_operand updates = base->desc->operands[0];
    int64_t count = base->desc->operands[base->desc->input_count].count;
    kernel->is_half = rn_dtype_in(updates.dtype, RN_HALVES);
    kernel->widen = rn_cpu_cast_find(base->isa, updates.dtype, RN_F32);
    kernel->narrow = rn_cpu_cast_find(base->isa, RN_F32, updates.dtype);
    if (g->combine != RN_EW_STORE)
        kernel->combine =
            rn_cpu_loop_find(base->isa, (int)g->combine, kernel->is_half ? RN_F32 : updates.dtype);
    if (g->combine == RN_EW_ADD && g->inner < SHORT_SLICE)
        kernel->add = adders[updates.dtype];
    kernel->bytes = (size_t)g->inner * rn_dtype_size(updates.dtype);
    kernel->table_slices = slices_in_table(g);
    bool is_shared = g->inner >= SHORT_SLICE ||
                     kernel->table_slices * (int64_t)kernel->bytes >= MIN_SHARED_TABLE_BYTES;
    kernel->item_slices = is_shared ? 1 : kernel->table_slices;
    base->base.launch = g->is_in_place ? rn_cpu_launch_with_indices : launch_checked;
    base->task = scatter_slices;
    base->split = rn_cpu_split_work_coarsely(
        base->threads, count / g->inner / kernel->item_slices,
        nanoseconds_per_lookup * (double)(g->batch * g->outer * g->count) +
            nanoseconds_per_element * (double)(updates.count + (g->is_in_place ? 0 : count)));
    return RN_OK;
}

const rn_cpu_method rn_cpu_scatter_method = {"scatter", sizeof(scatter_kernel), NULL,
                                             prepare_scatter};
