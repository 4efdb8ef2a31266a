/* Top-k by a binary heap or a radix sort, and argmax and argmin by a linear search. All compare
 * elements through order-preserving integer keys, so that one code path serves every dtype. */
#include <math.h>

#include "devices/cpu/movement/copy.h"
#include "devices/cpu/reduction/band.h"

enum { BAND = 256 };

static const double nanoseconds_per_element = 0.5, nanoseconds_per_selected = 50;

typedef struct selection_kernel {
    rn_cpu_kernel base;
    size_t size;
    uint64_t sign;     /* the sign bit, or 0 for unsigned integers */
    uint64_t infinity; /* the bits of infinity, or 0 for integers */
    uint64_t flip;     /* all ones if the least is wanted */
    bool is_f32;
} selection_kernel;

static void describe_keys(selection_kernel *kernel, bool wants_least) {
    static const uint64_t infinities[RN_BOOL + 1] = {[RN_F16] = 0x7c00,
                                                     [RN_BF16] = 0x7f80,
                                                     [RN_F32] = 0x7f800000,
                                                     [RN_F64] = 0x7ff0000000000000};
    rn_dtype dtype = kernel->base.desc->operands[0].dtype;
    kernel->size = rn_dtype_size(dtype);
    kernel->sign = rn_dtype_in(dtype, RN_UNSIGNED) ? 0 : UINT64_C(1) << (8 * kernel->size - 1);
    kernel->infinity = infinities[dtype];
    kernel->flip = wants_least ? UINT64_MAX : 0;
    kernel->is_f32 = dtype == RN_F32;
}

RN_CPU_INLINE uint64_t load_bits(const void *data, int64_t i, size_t size) {
    if (size == 4)
        return ((const uint32_t *)data)[i];
    if (size == 8)
        return ((const uint64_t *)data)[i];
    return size == 2 ? ((const uint16_t *)data)[i] : ((const uint8_t *)data)[i];
}

/* A better element has a greater key. NaN has the greatest, and the two zeros have the same. */
RN_CPU_INLINE uint64_t key_of(const selection_kernel *kernel, const void *data, int64_t i) {
    uint64_t bits = load_bits(data, i, kernel->size), sign = kernel->sign;
    uint64_t magnitude = bits & ~sign;
    if (!kernel->infinity)
        return bits ^ sign ^ kernel->flip;
    /* A float's key is sign + magnitude, or sign - magnitude. The mask negates without a branch. */
    uint64_t negative = 0 - (uint64_t)(bits != magnitude);
    return magnitude > kernel->infinity ? UINT64_MAX
                                        : (sign + (magnitude ^ negative) - negative) ^ kernel->flip;
}

/* Two vector passes: one finds the best value, and one finds where it first occurs. */
static int64_t best_in_f32_row(const selection_kernel *kernel, const float *x) {
    const rn_axis_desc *axis = &kernel->base.desc->axis;
    const rn_cpu_isa *isa = kernel->base.isa;
    float sign = kernel->flip ? -1 : 1;
    float best = (float)isa->reduce_row(axis->combine, x, axis->length);
    if (!isnan(best))
        return isa->find_not_less(x, axis->length, sign, sign * best);
    int64_t i = 0;
    while (!isnan(x[i]))
        i++;
    return i;
}

RN_CPU_INLINE void best_in_columns(const selection_kernel *kernel, int64_t *restrict out,
                                   const void *x, int64_t columns) {
    const rn_axis_desc *axis = &kernel->base.desc->axis;
    uint64_t best[BAND];
    for (int64_t j = 0; j < columns; j++) {
        best[j] = 0;
        out[j] = 0;
    }
    for (int64_t i = 0; i < axis->length; i++)
        for (int64_t j = 0; j < columns; j++) {
            uint64_t key = key_of(kernel, x, i * axis->inner + j);
            out[j] = key > best[j] ? i : out[j];
            best[j] = RN_MAX(key, best[j]);
        }
}

/* An item is a band of adjacent columns of one [length, inner] matrix. */
static rn_fault find_best(const rn_cpu_call *call, int64_t first, int64_t end) {
    const selection_kernel *kernel = call->kernel;
    const rn_axis_desc *axis = &kernel->base.desc->axis;
    int64_t across = rn_cpu_divide_up(axis->inner, BAND);
    for (int64_t i = first; i < end; i++) {
        int64_t outer = i / across, column = i % across * BAND;
        int64_t *out = (int64_t *)call->operands[1] + outer * axis->inner + column;
        const void *x = rn_cpu_element(call->operands[0],
                                       outer * axis->length * axis->inner + column, kernel->size);
        if (axis->inner > 1)
            best_in_columns(kernel, out, x, RN_MIN(axis->inner - column, BAND));
        else if (kernel->is_f32)
            *out = best_in_f32_row(kernel, x);
        else
            best_in_columns(kernel, out, x, 1);
    }
    return RN_NO_FAULT;
}

static rn_status prepare_arg_reduce(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_axis_desc *axis = &kernel->desc->axis;
    describe_keys((selection_kernel *)kernel, axis->combine == RN_EW_MIN);
    rn_cpu_set_task(kernel, find_best, rn_cpu_count_bands(axis, BAND),
                    nanoseconds_per_element * (double)kernel->desc->operands[0].count);
    return RN_OK;
}

const rn_cpu_method rn_cpu_arg_reduce_method = {"arg-reduce", sizeof(selection_kernel), NULL,
                                                prepare_arg_reduce};

typedef struct entry {
    uint64_t key;
    int64_t index;
} entry;

static bool is_worse(entry a, entry b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.index > b.index));
}

/* Puts an entry at `at`, or as far below it as keeps the heap in order, with the worst on top. */
static void sift_down(entry *heap, int64_t count, int64_t at, entry moving) {
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

/* Leaves a row's k best in the heap. In f32, a vector search skips past elements that are less than
 * the worst of them. */
static void keep_best(const selection_kernel *kernel, entry *heap, const void *x) {
    int64_t k = kernel->base.desc->top_k.k, length = kernel->base.desc->top_k.length;
    for (int64_t i = k - 1; i >= 0; i--)
        sift_down(heap, k, i, (entry){key_of(kernel, x, i), i});
    for (int64_t i = k; i < length; i++) {
        uint64_t key = key_of(kernel, x, i);
        if (key > heap->key)
            sift_down(heap, k, 0, (entry){key, i});
        else if (kernel->is_f32 && key < heap->key)
            i += kernel->base.isa->find_not_less((const float *)x + i + 1, length - i - 1, 1,
                                                 ((const float *)x)[heap->index]);
    }
}

/* Heapsort: popping gives the entries worst first, and each goes into the place that is freed. */
static const entry *sort_by_heap(const selection_kernel *kernel, entry *heap, const void *x) {
    keep_best(kernel, heap, x);
    for (int64_t rank = kernel->base.desc->top_k.k - 1; rank > 0; rank--) {
        entry worst = heap[0];
        sift_down(heap, rank, 0, heap[rank]);
        heap[rank] = worst;
    }
    return heap;
}

/* Sorts a whole row, one byte of the keys at a time from the lowest. Each pass is stable, so equals
 * keep their order. `from` has room for the row twice. */
static const entry *sort_by_radix(const selection_kernel *kernel, entry *from, const void *x) {
    int64_t length = kernel->base.desc->top_k.length;
    entry *to = from + length;
    for (int64_t i = 0; i < length; i++)
        from[i] = (entry){~key_of(kernel, x, i), i};
    for (size_t shift = 0; shift < 8 * kernel->size; shift += 8) {
        int64_t places[UINT8_MAX + 2] = {0};
        for (int64_t i = 0; i < length; i++)
            places[(from[i].key >> shift & UINT8_MAX) + 1]++;
        if (places[(from->key >> shift & UINT8_MAX) + 1] == length)
            continue;
        for (int digit = 0; digit < UINT8_MAX; digit++)
            places[digit + 1] += places[digit];
        for (int64_t i = 0; i < length; i++)
            to[places[from[i].key >> shift & UINT8_MAX]++] = from[i];
        entry *spare = from;
        from = to;
        to = spare;
    }
    return from;
}

/* For f32 the two were measured to cost alike when a sixteenth of a row is wanted, and 64-bit keys
 * take twice the passes. A short row does not repay their counting. */
static bool sorts_whole_rows(const rn_top_k_desc *d) {
    return d->k >= 128 && d->k >= d->length / 8;
}

/* An item is a row. */
static rn_fault select_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const selection_kernel *kernel = call->kernel;
    const rn_top_k_desc *d = &kernel->base.desc->top_k;
    entry *entries = (entry *)call->workspace;
    for (int64_t row = first; row < end; row++) {
        const void *x = rn_cpu_element(call->operands[0], row * d->length, kernel->size);
        const entry *best = sorts_whole_rows(d) ? sort_by_radix(kernel, entries, x)
                                                : sort_by_heap(kernel, entries, x);
        for (int64_t rank = 0; rank < d->k; rank++) {
            int64_t at = row * d->k + rank;
            rn_cpu_copy_element(rn_cpu_element(call->operands[1], at, kernel->size),
                                rn_cpu_element(x, best[rank].index, kernel->size), kernel->size);
            ((int32_t *)call->operands[2])[at] = (int32_t)best[rank].index;
        }
    }
    return RN_NO_FAULT;
}

static rn_status prepare_top_k(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_top_k_desc *d = &kernel->desc->top_k;
    describe_keys((selection_kernel *)kernel, false);
    kernel->workspace_bytes = (size_t)(sorts_whole_rows(d) ? 2 * d->length : d->k) * sizeof(entry);
    rn_cpu_set_task(kernel, select_rows, d->rows,
                    (double)d->rows * (nanoseconds_per_element * (double)d->length +
                                       nanoseconds_per_selected * (double)d->k));
    return RN_OK;
}

const rn_cpu_method rn_cpu_top_k_method = {"top-k", sizeof(selection_kernel), NULL, prepare_top_k};
