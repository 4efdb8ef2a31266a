/* What fills each device during a run: the buffers with their lifetimes, the peak, and the bytes in
 * use over time. */
#include <stdlib.h>

#include "runtime/reports/report.h"

/* A slot or a constant is the same buffer in every plan that touches it on that device. */
typedef struct identity {
    struct {
        uint64_t owner, device;
    } key;
    size_t index;
} identity;

static rn_status add_buffer(rn_report *report, rn_buffer_info buffer) {
    buffer.name = rn_report_keep(report, buffer.name);
    return RN_PUSH(report->buffers, buffer);
}

static uint64_t *part_of(rn_memory_info *memory, rn_buffer_kind kind) {
    uint64_t *const parts[] = {[RN_BUFFER_VARIABLE] = &memory->variable_bytes,
                               [RN_BUFFER_CONSTANT] = &memory->constant_bytes,
                               [RN_BUFFER_FEED] = &memory->feed_bytes,
                               [RN_BUFFER_FETCH] = &memory->fetch_bytes,
                               [RN_BUFFER_INTERMEDIATE] = &memory->working_bytes};
    return parts[kind];
}

/* For a buffer outside the arenas, which holds as much as the largest of its uses. */
static rn_status add_owned(rn_report *report, uint64_t owner, int device, rn_buffer_info buffer) {
    identity wanted = {{owner, (uint64_t)device}, report->buffers.count};
    identity *known = rn_map_get(&report->identities, &wanted.key, sizeof wanted.key);
    if (!known) {
        known = rn_arena_copy(&report->arena, &wanted, 1, sizeof wanted);
        if (!known)
            return RN_OUT_OF_MEMORY;
        RN_TRY(add_buffer(report, buffer));
        RN_TRY(rn_map_put(&report->identities, &known->key, sizeof known->key, known));
        report->buffers.items[known->index].bytes = 0;
    }
    rn_buffer_info *listed = &report->buffers.items[known->index];
    uint64_t bytes = RN_MAX(listed->bytes, buffer.bytes);
    *part_of(&report->memory[device], buffer.kind) += bytes - listed->bytes;
    listed->bytes = bytes;
    listed->end = RN_MAX(listed->end, buffer.end);
    return RN_OK;
}

rn_status rn_report_add_buffers(rn_report *report, const rn_plan *plan, const rn_interval *steps) {
    for (size_t i = 0; i < plan->buffer_count; i++) {
        const rn_plan_buffer *b = &plan->buffers[i];
        rn_buffer_info buffer = {.name = b->name,
                                 .device = report->memory[b->device].device,
                                 .kind = b->kind,
                                 .bytes = b->bytes};
        if (steps && b->end_step > b->first_step) {
            buffer.start = steps[b->first_step].start;
            buffer.end = RN_MAX(steps[b->end_step - 1].end, steps[b->first_step].end);
        }
        if (b->owner)
            RN_TRY(add_owned(report, b->owner, b->device, buffer));
        else if (steps)
            RN_TRY(add_buffer(report, buffer));
    }
    for (size_t i = 0; i < report->device_count; i++)
        report->arena_bytes[i] =
            RN_MAX(report->arena_bytes[i], plan->arena_bytes[i] + plan->log_bytes[i]);
    return RN_OK;
}

/* ---- At the end of the run ---- */

static int compare_levels(const void *left, const void *right) {
    const rn_memory_level *a = left;
    const rn_memory_level *b = right;
    if (a->device != b->device)
        return (uintptr_t)a->device < (uintptr_t)b->device ? -1 : 1;
    return (a->moment > b->moment) - (a->moment < b->moment);
}

/* A sweep: each buffer makes two changes, which are sorted and then summed. A fall wraps around. */
static rn_status find_levels(rn_report *report) {
    for (size_t i = 0; i < report->buffers.count; i++) {
        const rn_buffer_info *b = &report->buffers.items[i];
        RN_TRY(RN_PUSH(report->levels, (rn_memory_level){b->device, b->start, b->bytes}));
        RN_TRY(RN_PUSH(report->levels, (rn_memory_level){b->device, b->end, 0 - b->bytes}));
    }
    rn_memory_level *levels = report->levels.items;
    if (!levels)
        return RN_OK;
    qsort(levels, report->levels.count, sizeof *levels, compare_levels);
    size_t kept = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < report->levels.count; i++) {
        bytes += levels[i].bytes;
        if (!kept || compare_levels(&levels[kept - 1], &levels[i]) != 0)
            levels[kept++] = levels[i];
        levels[kept - 1].bytes = bytes;
    }
    report->levels.count = kept;
    return RN_OK;
}

rn_status rn_report_finish(rn_report *report, const rn_device_set *devices) {
    for (size_t i = 0; i < report->device_count; i++) {
        rn_memory_info *memory = &report->memory[i];
        memory->held_bytes = atomic_load(&devices->items[i]->memory_used);
        memory->working_bytes += report->arena_bytes[i];
        memory->peak_bytes = memory->variable_bytes + memory->constant_bytes + memory->feed_bytes +
                             memory->fetch_bytes + memory->working_bytes;
        memory->needed_bytes = memory->peak_bytes;
    }
    for (size_t i = 0; i < report->buffers.count; i++) {
        rn_buffer_info *buffer = &report->buffers.items[i];
        if (buffer->kind >= RN_BUFFER_INTERMEDIATE)
            continue;
        buffer->start = 0;
        buffer->end = report->timeline.timing.seconds;
    }
    RN_TRY(find_levels(report));
    return rn_report_status(report);
}

const rn_buffer_info *rn_report_buffer(const rn_report *report, size_t index) {
    return report && index < report->buffers.count ? &report->buffers.items[index] : NULL;
}
