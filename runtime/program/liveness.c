/* Liveness analysis for the slots between segments: finds where each is dead on every path, so that
 * a network with a cond or a `where` in every layer takes the memory of a few layers, not of all.
 */
#include "ops/table.h"
#include "runtime/program/program.h"

/* A cond or a loop, as a range of segments. `end` is the first after it. */
typedef struct construct {
    int first, end;
    struct construct *parent;
} construct;

typedef struct live_range {
    int first, last;   /* the segments that fill or read the slot, or before which an action does */
    bool ends_at_jump; /* so the last of them may never be reached */
} live_range;

/* Gives each segment the innermost construct that it is in, or NULL. */
static rn_status find_constructs(const rn_program *program, rn_arena *arena, construct **around) {
    construct *open = NULL;
    int segment = 0;
    for (size_t i = 0; i < program->ops.count; i++) {
        const rn_program_op *op = &program->ops.items[i];
        rn_action_kind kind = op->action ? op->action->kind : RN_ACTION_SEGMENT;
        bool opens = kind == RN_ACTION_ENTER_LOOP ||
                     (kind == RN_ACTION_BRANCH && op->node->call.op == &rn_op_cond);
        if (!opens && kind != RN_ACTION_END_LABEL)
            continue;
        while (segment < op->segment)
            around[segment++] = open;
        if (opens) {
            open = rn_arena_copy(arena, &(construct){segment, 0, open}, 1, sizeof *open);
            if (!open)
                return RN_OUT_OF_MEMORY;
        } else if (open) {
            open->end = segment;
            open = open->parent;
        }
    }
    return RN_OK;
}

static void extend(live_range *range, int segment, bool is_jump) {
    if (segment > range->last)
        range->ends_at_jump = false;
    range->last = RN_MAX(range->last, segment);
    range->ends_at_jump |= is_jump && segment == range->last;
}

static void find_ranges(const rn_program *program, live_range *ranges) {
    for (size_t i = program->values.count; i-- > 0;) {
        const rn_program_value *value = &program->values.items[i];
        if (value->slot == RN_NO_INDEX)
            continue;
        ranges[value->slot].first = program->ops.items[value->op].segment;
        extend(&ranges[value->slot], ranges[value->slot].first, false);
    }
    for (size_t i = 0; i < program->ops.count; i++) {
        const rn_program_op *op = &program->ops.items[i];
        for (int j = 0; op->action && j < op->action->count; j++)
            extend(&ranges[op->action->from[j]], op->segment, op->action->target != NULL);
    }
    for (int i = 0; i < program->segment_count; i++)
        for (size_t j = 0; j < program->segments[i].inputs.count; j++)
            extend(&ranges[program->segments[i].inputs.items[j].slot], i, false);
}

/* A value that a construct reads from outside must outlive it, as a loop reads it again and a cond
 * may take its other branch. A scalar outlives them all, since releasing a loop's counters at every
 * step would cost time and save nothing. */
static int segment_of_death(live_range range, const construct *around, bool is_scalar) {
    int death = range.last;
    for (; around && (range.ends_at_jump || range.first < around->first || is_scalar);
         around = around->parent) {
        death = around->end;
        range.ends_at_jump = false;
    }
    return death;
}

static rn_status list_last_uses(rn_program *program, rn_arena *arena) {
    construct **around = RN_NEW(arena, construct *, program->segment_count);
    live_range *ranges = RN_NEW(arena, live_range, program->slots.count);
    if (!around || !ranges)
        return RN_OUT_OF_MEMORY;
    RN_TRY(find_constructs(program, arena, around));
    find_ranges(program, ranges);
    for (size_t i = 0; i < program->slots.count; i++) {
        const rn_slot_info *slot = &program->slots.items[i];
        if (slot->role != RN_SLOT_REFCOUNTED)
            continue;
        int death =
            segment_of_death(ranges[i], around[ranges[i].last], !slot->port->value.shape.rank);
        RN_TRY(RN_PUSH(program->segments[death].last_uses, (int)i));
    }
    return RN_OK;
}

rn_status rn_program_find_last_uses(rn_program *program) {
    rn_arena arena = {0};
    rn_status status = list_last_uses(program, &arena);
    rn_arena_release(&arena);
    return status;
}
