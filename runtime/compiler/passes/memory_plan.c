/* The memory planner: walks the schedule, giving each buffer the tightest gap in its device's arena
 * and taking it back after its last reader. */
#include <string.h>

#include "ops/view.h"
#include "runtime/compiler/ir.h"

#define RETIRED SIZE_MAX /* as a last reader: its memory has been given back or handed on */

typedef struct gap {
    size_t start, end;
} gap;

typedef struct arena_map {
    RN_LIST(gap) gaps; /* in order, and no two touching */
    size_t size, alignment;
} arena_map;

static void remove_gap(arena_map *map, gap *g) {
    memmove(g, g + 1, (size_t)(map->gaps.items + --map->gaps.count - g) * sizeof *g);
}

static rn_status take(arena_map *map, size_t bytes, size_t *out_offset) {
    bytes = rn_align_up(bytes, map->alignment);
    gap *best = NULL, *last = NULL;
    for (size_t i = 0; i < map->gaps.count; i++) {
        last = &map->gaps.items[i];
        size_t room = last->end - last->start;
        if (room >= bytes && (!best || room < best->end - best->start))
            best = last;
    }
    if (!best && last && last->end == map->size)
        best = last; /* the arena grows by what it lacks */
    *out_offset = best ? best->start : map->size;
    map->size = RN_MAX(map->size, *out_offset + bytes);
    if (best)
        best->start += bytes;
    if (best && best->start >= best->end)
        remove_gap(map, best);
    if (map->size <= SIZE_MAX / 4)
        return RN_OK;
    return rn_fail(RN_OUT_OF_MEMORY, "out of memory: the run needs over %s at once",
                   rn_bytes_label(SIZE_MAX / 4).text);
}

static rn_status give_back(arena_map *map, size_t offset, size_t bytes) {
    gap freed = {offset, offset + rn_align_up(bytes, map->alignment)};
    RN_TRY(RN_PUSH(map->gaps, freed));
    gap *first = map->gaps.items, *g = first + map->gaps.count - 1;
    for (; g > first && g[-1].start > offset; g--)
        *g = g[-1];
    *g = freed;
    if (g + 1 < first + map->gaps.count && g[1].start == g->end) {
        g->end = g[1].end;
        remove_gap(map, g + 1);
    }
    if (g > first && g[-1].end == g->start) {
        g[-1].end = g->end;
        remove_gap(map, g);
    }
    return RN_OK;
}

static bool ends_here(const rn_buffer *buffer, const rn_step *step) {
    return rn_buffer_is_in_arena(buffer) && buffer->last_reader == step->position;
}

static bool can_be_overwritten(const rn_step *map, const rn_buffer *input) {
    const rn_buffer *output = map->operands[map->desc.input_count];
    for (int i = 0; i < map->desc.input_count; i++)
        if (map->operands[i] == input && !rn_view_is_dense(&map->desc.views[i], &map->desc.map))
            return false;
    return ends_here(input, map) && input->operand.count == output->operand.count &&
           rn_buffer_bytes(input) == rn_buffer_bytes(output);
}

/* An input whose memory the step's output can take over, or NULL. */
static rn_buffer *spent_input(const rn_step *step) {
    if (step->kind != RN_STEP_KERNEL || step->chain || step->desc.family != RN_MAP ||
        step->desc.output_count > 1)
        return NULL;
    for (int i = 0; i < step->desc.input_count; i++)
        if (can_be_overwritten(step, step->operands[i]))
            return step->operands[i];
    return NULL;
}

static rn_status lay_out_step(arena_map *maps, rn_step *step, bool reuse) {
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++) {
        rn_buffer *output = step->operands[i], *spent = reuse ? spent_input(step) : NULL;
        if (!rn_buffer_is_in_arena(output))
            continue;
        if (!spent)
            RN_TRY(take(&maps[output->device], rn_buffer_bytes(output), &output->offset));
        else {
            output->offset = spent->offset;
            spent->last_reader = RETIRED;
        }
    }
    size_t scratch = step->kernel ? step->kernel->scratch_bytes : 0;
    if (scratch) {
        RN_TRY(take(&maps[step->device], scratch, &step->scratch_offset));
        RN_TRY(give_back(&maps[step->device], step->scratch_offset, scratch));
    }
    for (int i = 0; reuse && i < rn_step_operand_count(step); i++) {
        rn_buffer *buffer = step->operands[i];
        if (!ends_here(buffer, step))
            continue;
        RN_TRY(give_back(&maps[buffer->device], buffer->offset, rn_buffer_bytes(buffer)));
        buffer->last_reader = RETIRED;
    }
    return RN_OK;
}

rn_status rn_plan_memory(rn_ir *ir) {
    const rn_device_set *devices = ir->resources->devices;
    arena_map maps[RN_MAX_DEVICES] = {{.size = 0}};
    for (int i = 0; i < RN_MAX_DEVICES; i++)
        maps[i].alignment = i < devices->count ? devices->items[i]->alignment : 1;
    for (size_t i = 0; i < ir->schedule.count; i++) {
        const rn_step *step = ir->schedule.items[i];
        for (int j = 0; j < rn_step_operand_count(step); j++)
            step->operands[j]->last_reader = i;
    }
    rn_status status = RN_OK;
    for (size_t i = 0; !status && i < ir->schedule.count; i++)
        status = lay_out_step(maps, ir->schedule.items[i], devices->options->optimize);
    for (int i = 0; i < devices->count; i++) {
        ir->arena_bytes[i] = maps[i].size;
        rn_free(maps[i].gaps.items);
    }
    return status;
}
