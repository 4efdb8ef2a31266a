/* Binding fetches to their slots, so that results are computed straight into the caller's tensors.
 */
#include <stdlib.h>

#include "runtime/executor/run.h"
#include "runtime/resources/gpu_memory.h"

static rn_slot *slot_of(rn_run *run, size_t fetch) {
    return &run->slots[run->program->feed_count + fetch];
}

/* A tensor with no memory overlaps only itself, and a missing one nothing. */
static void measure(rn_span *span, const rn_tensor *tensor) {
    bool has_memory = tensor && tensor->capacity;
    span->space = has_memory ? tensor->gpu : RN_HOST - 1;
    span->start = has_memory ? (uintptr_t)tensor->data : (uintptr_t)tensor;
    span->end = span->start + (has_memory ? tensor->capacity : (size_t)(tensor != NULL));
}

static int compare_spans(const void *a, const void *b) {
    const rn_span *x = a, *y = b;
    if (x->space != y->space)
        return x->space < y->space ? -1 : 1;
    return (x->start > y->start) - (x->start < y->start);
}

static bool reaches(const rn_span *earlier, const rn_span *span) {
    return earlier && earlier->space == span->space && earlier->end > span->start;
}

/* Sweeps over the spans in address order. A fetch that overlaps a feed is computed elsewhere and
 * copied at the end, and two fetches that overlap each other are refused. */
static rn_status find_overlaps(rn_run *run) {
    size_t feed_count = run->program->feed_count, count = feed_count + run->program->fetch_count;
    rn_span *spans = run->spans;
    bool is_sorted = true;
    for (size_t i = 0; i < count; i++) {
        size_t slot = spans[i].slot;
        measure(&spans[i], slot < feed_count ? run->request.feeds[slot].tensor
                                             : run->request.fetches[slot - feed_count].tensor);
        is_sorted &= !i || compare_spans(&spans[i - 1], &spans[i]) <= 0;
    }
    if (!is_sorted)
        qsort(spans, count, sizeof *spans, compare_spans);
    const rn_span *feed = NULL, *fetch = NULL; /* those that reach furthest so far */
    for (const rn_span *span = spans; span < spans + count; span++) {
        if (span->slot < feed_count) {
            if (reaches(fetch, span))
                run->slots[fetch->slot].is_staged = true;
            if (!reaches(feed, span) || span->end > feed->end)
                feed = span;
            continue;
        }
        if (reaches(fetch, span))
            return rn_fail(RN_INVALID_ARGUMENT,
                           "fetch '%s': its tensor shares memory with that of fetch '%s'",
                           run->request.fetches[RN_MAX(span->slot, fetch->slot) - feed_count].name,
                           run->request.fetches[RN_MIN(span->slot, fetch->slot) - feed_count].name);
        run->slots[span->slot].is_staged = reaches(feed, span);
        fetch = span;
    }
    return RN_OK;
}

static rn_status begin_fetch(rn_run *run, size_t index) {
    const rn_tensor *tensor = run->request.fetches[index].tensor;
    rn_slot *slot = slot_of(run, index);
    slot->is_new = slot->is_staged = false;
    slot->wanted_device = RN_CPU;
    if (tensor && tensor->is_read_only)
        return rn_tensor_refuse_writing();
    if (tensor && tensor->is_meta && !run->request.takes_meta)
        return rn_tensor_require_memory(tensor);
    if (!tensor || tensor->gpu == RN_HOST)
        return RN_OK;
    return rn_tensor_find_device(tensor, run->resources->devices, &slot->wanted_device);
}

rn_status rn_begin_fetches(rn_run *run) {
    for (size_t i = 0; i < run->program->fetch_count; i++) {
        rn_status status = begin_fetch(run, i);
        RN_TRY(rn_annotate(status, "fetch '%s'", run->request.fetches[i].name));
    }
    return find_overlaps(run);
}

/* A result is the caller's memory, not the session's, but no one result may pass the limit. */
static rn_status fit_tensor(rn_run *run, rn_slot *slot, rn_tensor **tensor) {
    const rn_type *type = &slot->type;
    if (*tensor && rn_tensor_has_type(*tensor, type->dtype, &type->shape))
        return RN_OK;
    size_t bytes = rn_slot_bytes(slot);
    uint64_t limit = run->resources->devices->items[slot->device]->memory_limit;
    if (bytes > limit && (!*tensor || ((*tensor)->grow && bytes > (*tensor)->capacity)))
        return rn_fail(RN_OUT_OF_MEMORY, "out of memory: %s takes %s, and the limit is %s",
                       rn_type_label(type->dtype, &type->shape, NULL).text,
                       rn_bytes_label(bytes).text, rn_bytes_label(limit).text);
    if (*tensor)
        return rn_tensor_retype(*tensor, type->dtype, &type->shape);
    slot->is_new = true;
    return rn_tensor_alloc(type->dtype, &type->shape, tensor);
}

rn_status rn_bind_fetch(rn_run *run, size_t index) {
    rn_slot *slot = slot_of(run, index);
    rn_fetch *fetch = &run->request.fetches[index];
    rn_status status =
        slot->is_staged ? rn_slot_use_own_memory(run, slot) : fit_tensor(run, slot, &fetch->tensor);
    if (!status && !slot->is_staged)
        slot->data = fetch->tensor->data;
    return rn_annotate(status, "fetch '%s'", fetch->name);
}

rn_status rn_finish_fetches(rn_run *run) {
    for (size_t i = 0; i < run->program->fetch_count; i++) {
        rn_slot *slot = slot_of(run, i);
        if (!slot->is_staged)
            continue;
        rn_tensor **tensor = &run->request.fetches[i].tensor;
        rn_status status = fit_tensor(run, slot, tensor);
        if (!status)
            status = rn_context_copy(run->context, slot->device, (*tensor)->data, slot->device,
                                     slot->data, rn_slot_bytes(slot));
        RN_TRY(rn_annotate(status, "fetch '%s'", run->request.fetches[i].name));
    }
    return RN_OK;
}

void rn_abandon_fetches(rn_run *run) {
    for (size_t i = 0; i < run->program->fetch_count; i++) {
        if (!slot_of(run, i)->is_new)
            continue;
        rn_tensor_free(run->request.fetches[i].tensor);
        run->request.fetches[i].tensor = NULL;
    }
}
