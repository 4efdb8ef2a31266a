/* The memory planner: liveness analysis, and best-fit allocation within one arena for each device.
 *
 * It plays the schedule through, allocating each buffer at the step that writes it and freeing it
 * after its last reader. A run then needs only the offsets. For a = f(x); b = g(a); c = h(b):
 *
 *     step f  [  a  ]
 *     step g  [  a  ][  b  ]
 *     step h  [  c  ][  b  ]     c reuses the gap that a has left
 *
 * An elementwise step may even write over an input that it is the last to read. */
#include <string.h>

#include "runtime/compiler/passes/passes.h"

#define FREED SIZE_MAX /* as a last use: its memory has been freed, or taken over in place */

typedef struct gap {
    uint64_t start, end;
} gap;

typedef struct free_list {
    RN_LIST(gap) gaps; /* in order, and no two touching */
    uint64_t arena_bytes, alignment;
} free_list;

typedef struct planner {
    const rn_ir *ir;
    free_list arenas[RN_MAX_DEVICES];
    size_t *last_uses; /* by the number of a buffer: a position in the schedule */
    bool reuses;
} planner;

static void remove_gap(free_list *list, gap *g) {
    list->gaps.count--;
    memmove(g, g + 1, (size_t)(list->gaps.items + list->gaps.count - g) * sizeof *g);
}

static uint64_t aligned(const free_list *list, uint64_t bytes) {
    return (bytes + list->alignment - 1) / list->alignment * list->alignment;
}

static rn_status allocate(free_list *list, uint64_t bytes, uint64_t *out_offset) {
    bytes = aligned(list, bytes);
    gap *best = NULL;
    gap *last = NULL;
    for (size_t i = 0; i < list->gaps.count; i++) {
        last = &list->gaps.items[i];
        uint64_t room = last->end - last->start;
        if (room >= bytes && (!best || room < best->end - best->start))
            best = last;
    }
    /* If none fits but one is at the end, the arena grows by only what that one lacks. */
    if (!best && last && last->end == list->arena_bytes)
        best = last;
    *out_offset = best ? best->start : list->arena_bytes;
    list->arena_bytes = RN_MAX(list->arena_bytes, *out_offset + bytes);
    if (best)
        best->start += bytes;
    if (best && best->start >= best->end)
        remove_gap(list, best);
    if (list->arena_bytes <= UINT64_MAX / 4)
        return RN_OK;
    return rn_fail(RN_OUT_OF_MEMORY, "out of memory: the run needs over %s at once",
                   rn_bytes_label(UINT64_MAX / 4).text);
}

/* Inserts a gap in order, and coalesces it with the neighbours that it touches. */
static rn_status release(free_list *list, uint64_t offset, uint64_t bytes) {
    gap freed = {offset, offset + aligned(list, bytes)};
    RN_TRY(RN_PUSH(list->gaps, freed));
    gap *first = list->gaps.items;
    gap *g = first + list->gaps.count - 1;
    for (; g > first && g[-1].start > offset; g--)
        *g = g[-1];
    *g = freed;
    if (g + 1 < first + list->gaps.count && g[1].start == g->end) {
        g->end = g[1].end;
        remove_gap(list, g + 1);
    }
    if (g > first && g[-1].end == g->start) {
        g[-1].end = g->end;
        remove_gap(list, g);
    }
    return RN_OK;
}

static bool dies_at(const planner *p, const rn_buffer *buffer, const rn_step *step) {
    return p->reuses && rn_buffer_is_in_arena(buffer) &&
           p->last_uses[buffer->number] == step->position;
}

/* An input whose memory the step's output can take over, or NULL. */
static const rn_buffer *find_in_place_input(const planner *p, const rn_step *step) {
    for (int i = 0; i < step->desc.input_count; i++)
        if (dies_at(p, step->operands[i], step) && rn_step_can_overwrite(step, step->operands[i]))
            return step->operands[i];
    return NULL;
}

static rn_status plan_output(planner *p, const rn_step *step, rn_buffer *output) {
    const rn_buffer *input = find_in_place_input(p, step);
    if (!input)
        return allocate(&p->arenas[output->device], rn_buffer_bytes(output), &output->offset);
    output->offset = input->offset;
    p->last_uses[input->number] = FREED;
    return RN_OK;
}

static rn_status plan_step(planner *p, rn_step *step) {
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++)
        if (rn_buffer_is_in_arena(step->operands[i]))
            RN_TRY(plan_output(p, step, step->operands[i]));
    size_t scratch_bytes = step->kernel ? step->kernel->scratch_bytes : 0;
    if (step->undoes) { /* it must not fail for want of an arena */
        step->scratch_offset = rn_ir_reserve_log(p->ir, step->device, scratch_bytes);
    } else if (scratch_bytes) {
        RN_TRY(allocate(&p->arenas[step->device], scratch_bytes, &step->scratch_offset));
        RN_TRY(release(&p->arenas[step->device], step->scratch_offset, scratch_bytes));
    }
    for (int i = 0; i < rn_step_operand_count(step); i++) {
        const rn_buffer *buffer = step->operands[i];
        if (!dies_at(p, buffer, step))
            continue;
        RN_TRY(release(&p->arenas[buffer->device], buffer->offset, rn_buffer_bytes(buffer)));
        p->last_uses[buffer->number] = FREED;
    }
    return RN_OK;
}

rn_status rn_plan_memory(rn_ir *ir) {
    planner p = {.ir = ir,
                 .last_uses = RN_NEW(&ir->arena, size_t, ir->buffer_count),
                 .reuses = ir->options->optimize};
    if (!p.last_uses)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < RN_MAX_DEVICES; i++)
        p.arenas[i].alignment = i < ir->devices->count ? ir->devices->items[i]->alignment : 1;
    for (size_t i = 0; i < ir->schedule.count; i++) {
        const rn_step *step = ir->schedule.items[i];
        for (int j = 0; j < rn_step_operand_count(step); j++)
            p.last_uses[step->operands[j]->number] = i;
    }
    rn_status status = RN_OK;
    for (size_t i = 0; !status && i < ir->schedule.count; i++)
        status = plan_step(&p, ir->schedule.items[i]);
    for (int i = 0; i < RN_MAX_DEVICES; i++) {
        ir->arena_bytes[i] = p.arenas[i].arena_bytes;
        rn_free(p.arenas[i].gaps.items);
    }
    ir->stage = RN_IR_ALLOCATED;
    return status;
}
