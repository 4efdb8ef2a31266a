/* Non-max suppression. The tuned CPU runs this kernel too, so it uses a heap to sort only the boxes
 * that it examines. */
#include "ops/reference/families.h"

/* The candidates that are left, with the best at the top. */
typedef struct heap {
    int32_t *boxes;
    int64_t count;
    const float *scores;
} heap;

static bool is_better(const heap *h, int32_t box, int32_t other) {
    return h->scores[box] > h->scores[other] || (h->scores[box] == h->scores[other] && box < other);
}

static void sink(const heap *h, int64_t at, int32_t box) {
    for (int64_t child; (child = 2 * at + 1) < h->count; at = child) {
        if (child + 1 < h->count && is_better(h, h->boxes[child + 1], h->boxes[child]))
            child++;
        if (!is_better(h, h->boxes[child], box))
            break;
        h->boxes[at] = h->boxes[child];
    }
    h->boxes[at] = box;
}

static int32_t take_best(heap *h) {
    int32_t best = h->boxes[0];
    h->count--;
    sink(h, 0, h->boxes[h->count]);
    return best;
}

/* Gives the length of two boxes' overlap along an axis. For a box and itself, that is its side. */
static float shared_length(const float *a, const float *b) {
    float from = RN_MAX(RN_MIN(a[0], a[2]), RN_MIN(b[0], b[2]));
    float to = RN_MIN(RN_MAX(a[0], a[2]), RN_MAX(b[0], b[2]));
    return to > from ? to - from : 0;
}

static float shared_area(const float *a, const float *b) {
    return shared_length(a, b) * shared_length(a + 1, b + 1);
}

static bool overlaps(const float *a, const float *b, float most) {
    float shared = shared_area(a, b);
    return shared > 0 && shared / (shared_area(a, a) + shared_area(b, b) - shared) > most;
}

/* Works in place: the heap takes the start of the list, and chosen boxes go into the space that it
 * frees at the end. */
static void suppress(const rn_suppress_desc *d, const float *boxes, const float *scores,
                     int32_t *list) {
    heap h = {.boxes = list, .scores = scores};
    for (int32_t box = 0; box < d->count; box++)
        if (scores[box] > d->score)
            list[h.count++] = box;
    for (int64_t at = h.count / 2; at-- > 0;)
        sink(&h, at, list[at]);
    int64_t first_chosen = d->count;
    while (h.count && d->count - first_chosen < d->most) {
        int32_t box = take_best(&h);
        int64_t rival = first_chosen;
        while (rival < d->count &&
               !overlaps(boxes + 4 * (int64_t)box, boxes + 4 * (int64_t)list[rival], d->overlap))
            rival++;
        if (rival == d->count)
            list[--first_chosen] = box;
    }
    for (int64_t at = 0; at < first_chosen; at++)
        list[at] = -1;
    for (int64_t low = 0, high = d->count - 1; low < high; low++, high--) {
        int32_t box = list[low];
        list[low] = list[high];
        list[high] = box;
    }
}

rn_status rn_reference_suppress(const rn_kernel_desc *desc, void *const *operands) {
    const rn_suppress_desc *d = &desc->suppress;
    for (int64_t row = 0; row < d->batch * d->classes; row++)
        suppress(d, (const float *)operands[0] + row / d->classes * d->count * 4,
                 (const float *)operands[1] + row * d->count,
                 (int32_t *)operands[2] + row * d->count);
    return RN_OK;
}
