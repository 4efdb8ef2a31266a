/* Top-k, and so sorting, through keys: by a binary heap if k is small, and otherwise by a radix
 * sort of the whole row, or for a short one by counting each key's rank. Each leaves the indices of
 * the best k, in order. */
#include "devices/cpu/movement/copy.h"
#include "devices/cpu/reduction/keys.h"
#include "tensor/half.h"

enum { LONGEST_RANKED = 128, DIGITS = 256 };

static const double nanoseconds_per_element = 0.5, nanoseconds_per_selected = 20;

typedef struct entry {
    int64_t key, index;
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

/* A vector search skips past the elements that are less than the worst in the heap. */
static void offer_f32(const rn_cpu_keyed_kernel *kernel, entry *heap, const float *x) {
    int64_t k = kernel->base.desc->top_k.k, length = kernel->base.desc->top_k.length;
    for (int64_t i = k; i < length; i++) {
        int64_t key = rn_cpu_float_key(&kernel->format, rn_f32_bits(x[i]));
        if (key > heap->key)
            sift_down(heap, k, 0, (entry){key, i});
        else if (key < heap->key)
            i += kernel->base.isa->find_not_less(x + i + 1, length - i - 1, 1, x[heap->index]);
    }
}

static void select_by_heap(const rn_cpu_keyed_kernel *kernel, int32_t *order, const void *x,
                           entry *heap) {
    int64_t k = kernel->base.desc->top_k.k, keys[RN_CPU_CHUNK];
    int64_t keyed = kernel->is_f32 ? k : kernel->base.desc->top_k.length;
    for (int64_t first = 0; first < keyed; first += RN_CPU_CHUNK) {
        int64_t i = first, end = RN_MIN(first + RN_CPU_CHUNK, keyed);
        rn_cpu_load_keys(kernel, keys, x, first, end - first);
        for (; i < RN_MIN(end, k); i++) /* The heap is built from its leaves. */
            sift_down(heap, k, k - 1 - i, (entry){keys[i - first], i});
        for (; i < end; i++)
            if (keys[i - first] > heap->key)
                sift_down(heap, k, 0, (entry){keys[i - first], i});
    }
    if (kernel->is_f32)
        offer_f32(kernel, heap, x);
    for (int64_t rank = k - 1; rank >= 0; rank--) { /* Popping gives the worst first. */
        order[rank] = (int32_t)heap->index;
        sift_down(heap, rank, 0, heap[rank]);
    }
}

/* An element's place is the number of greater keys, plus the number of equal ones before it. That
 * takes quadratic time, but has no branch to mispredict. */
static void select_by_rank(const rn_cpu_keyed_kernel *kernel, int32_t *order, const void *x) {
    int64_t k = kernel->base.desc->top_k.k, length = kernel->base.desc->top_k.length;
    int64_t keys[LONGEST_RANKED + 3], ranks[LONGEST_RANKED];
    uint8_t equals[LONGEST_RANKED] = {0};
    int32_t unwanted;
    rn_cpu_load_keys(kernel, keys, x, 0, length);
    for (int i = 0; i < 3; i++)
        keys[length + i] = INT64_MIN;
    kernel->base.isa->portable->count_greater(ranks, keys, length);
    for (int32_t i = 0; i < length; i++) {
        int64_t place = ranks[i] + equals[ranks[i]]++;
        *(place < k ? order + place : &unwanted) = i;
    }
}

/* A stable sort by the high 32 bits, one byte at a time from the lowest, of which only the bits of
 * `used` are ever set. Gives whichever array the result is in. */
static uint64_t *sort_high_halves(uint64_t *from, uint64_t *to, int64_t length, uint32_t used) {
    for (int shift = 32; used; shift += 8, used >>= 8) {
        uint32_t places[DIGITS] = {0};
        for (int64_t i = 0; i < length; i++)
            places[from[i] >> shift & (DIGITS - 1)]++;
        for (uint32_t digit = 0, total = 0; digit < DIGITS; digit++) {
            uint32_t count = places[digit];
            places[digit] = total;
            total += count;
        }
        for (int64_t i = 0; i < length; i++)
            to[places[from[i] >> shift & (DIGITS - 1)]++] = from[i];
        uint64_t *spare = from;
        from = to;
        to = spare;
    }
    return from;
}

/* Sorts the keys' distances from the greatest, so a narrow range takes few passes. An entry has an
 * index and half a distance: first the low half, and then if need be the high one. */
static void select_by_radix(const rn_cpu_keyed_kernel *kernel, int32_t *order, const void *x,
                            int64_t *keys) {
    int64_t k = kernel->base.desc->top_k.k, length = kernel->base.desc->top_k.length;
    int64_t greatest = INT64_MIN;
    uint64_t *both = (uint64_t *)keys + length, *entries = both, used = 0;
    rn_cpu_load_keys(kernel, keys, x, 0, length);
    for (int64_t i = 0; i < length; i++)
        greatest = RN_MAX(keys[i], greatest);
    for (int shift = 0; shift < 64 && (!shift || used >> shift); shift += 32) {
        for (int64_t i = 0; i < length; i++) {
            uint32_t index = (uint32_t)(shift ? entries[i] : (uint64_t)i);
            uint64_t distance = (uint64_t)greatest - (uint64_t)keys[index];
            entries[i] = distance >> shift << 32 | index;
            used |= distance;
        }
        entries = sort_high_halves(entries, entries == both ? both + length : both, length,
                                   (uint32_t)(used >> shift));
    }
    for (int64_t rank = 0; rank < k; rank++)
        order[rank] = (int32_t)(uint32_t)entries[rank];
}

/* For f32 the heap was measured to cost as much when about an eighth of a row is wanted. */
static bool sorts_whole_rows(const rn_top_k_desc *d) {
    return d->k >= RN_MAX(d->length / 8, 2) && (d->length <= LONGEST_RANKED || d->k >= 32);
}

/* An item is a row. */
static rn_fault select_rows(const rn_cpu_call *call, int64_t first, int64_t end) {
    const rn_cpu_keyed_kernel *kernel = call->kernel;
    const rn_top_k_desc *d = &kernel->base.desc->top_k;
    size_t size = kernel->format.size;
    for (int64_t row = first; row < end; row++) {
        const void *x = rn_cpu_element(call->operands[0], row * d->length, size);
        int32_t *order = (int32_t *)call->operands[2] + row * d->k;
        if (!sorts_whole_rows(d))
            select_by_heap(kernel, order, x, (entry *)call->workspace);
        else if (d->length <= LONGEST_RANKED)
            select_by_rank(kernel, order, x);
        else
            select_by_radix(kernel, order, x, (int64_t *)call->workspace);
        for (int64_t rank = 0; rank < d->k; rank++)
            rn_cpu_copy_element(rn_cpu_element(call->operands[1], row * d->k + rank, size),
                                rn_cpu_element(x, order[rank], size), size);
    }
    return RN_NO_FAULT;
}

static rn_status prepare_top_k(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    const rn_top_k_desc *d = &kernel->desc->top_k;
    rn_cpu_describe_keys(kernel, false);
    kernel->workspace_bytes = sorts_whole_rows(d) ? 3 * (size_t)d->length * sizeof(int64_t)
                                                  : (size_t)d->k * sizeof(entry);
    rn_cpu_set_task(kernel, select_rows, d->rows,
                    (double)d->rows * (nanoseconds_per_element * (double)d->length +
                                       nanoseconds_per_selected * (double)d->k));
    return RN_OK;
}

const rn_cpu_method rn_cpu_top_k_method = {"top-k", sizeof(rn_cpu_keyed_kernel), NULL,
                                           prepare_top_k};
