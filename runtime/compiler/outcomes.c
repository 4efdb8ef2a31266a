/* What became of each op of a plan, for the log and for reports. */
#include <string.h>

#include "runtime/compiler/emit.h"

static const char *describe_idle_op(const rn_ir *ir, const rn_ir_op *op, bool is_cancelled,
                                    rn_op_outcome *outcome) {
    const rn_program_op *source = op->source;
    if (source->fed)
        return "none: it is fed";
    if (source->node->kind == RN_NODE_VARIABLE)
        return "none: it is a variable";
    if (source->node->kind == RN_NODE_CONSTANT)
        return "none: it is a constant";
    if (source->action)
        return "none: unrolled while planning";
    if (op->result && op->result->is_constant)
        return "none: worked out while planning";
    if (op->same_as != RN_NO_INDEX) {
        outcome->relation = "the same work as";
        outcome->related = ir->ops[op->same_as].source->node;
        return "none";
    }
    if (is_cancelled)
        return "none: cancelled by another rearrangement";
    return op->first_step == op->end_step ? "none: a view of its input"
                                          : "none: no step reads its elements";
}

static rn_status add_kernel_name(rn_plan *plan, rn_op_outcome *outcome, const char *name) {
    if (!outcome->kernel)
        outcome->kernel = name;
    else if (!strstr(outcome->kernel, name))
        outcome->kernel = rn_arena_printf(&plan->arena, "%s + %s", outcome->kernel, name);
    return outcome->kernel ? RN_OK : RN_OUT_OF_MEMORY;
}

/* What runs `step`, within the live step `runner` that has taken it in, which may be itself. */
static const char *kernel_name(const rn_step *step, const rn_step *runner) {
    if (!runner->kernel)
        return "the group's all_reduce";
    for (; runner->kernel->member_names && step != runner; step = step->fused_into)
        for (int i = 0; i < runner->member_count; i++)
            if (runner->members[i] == step)
                return runner->kernel->member_names[i];
    return runner->kernel->name;
}

/* The time of a fused step is counted to its last op, and the others point to that one. */
static rn_status describe_op(rn_plan *plan, const rn_ir *ir, int index, rn_op_outcome *outcome) {
    const rn_ir_op *op = &ir->ops[index];
    bool is_cancelled = false;
    for (size_t i = op->first_step; i < op->end_step; i++) {
        const rn_step *step = ir->steps.items[i];
        while (step->fused_into)
            step = step->fused_into;
        is_cancelled |= step->is_cancelled;
        if (!step->live || step->kind == RN_STEP_RNG_STATE)
            continue;
        RN_TRY(add_kernel_name(plan, outcome, kernel_name(ir->steps.items[i], step)));
        if (step->op == index) {
            plan->steps[step->position].outcome = (int)(outcome - plan->outcomes);
        } else {
            outcome->relation = "fused into";
            outcome->related = ir->ops[step->op].source->node;
        }
    }
    if (!outcome->kernel)
        outcome->kernel = describe_idle_op(ir, op, is_cancelled, outcome);
    return RN_OK;
}

/* Literals are left out. So is an op that an earlier segment has listed, unless it runs here. */
static bool is_worth_listing(const rn_ir *ir, const rn_ir_op *op) {
    const rn_node *node = op->source->node;
    for (size_t i = op->first_step; i < op->end_step; i++)
        if (ir->steps.items[i]->live)
            return true;
    return !op->source->is_unlisted &&
           (ir->segment->is_unrolled ||
            op->source->listed_in == ir->segment - ir->program->segments) &&
           (node->kind != RN_NODE_CONSTANT || node->named_by_user || op->source->fed);
}

static bool has_work(const rn_ir *ir, const rn_ir_op *op) {
    for (size_t i = op->first_step; i < op->end_step; i++)
        if (ir->steps.items[i]->live || ir->steps.items[i]->fused_into)
            return true;
    return false;
}

static rn_status begin_outcome(rn_plan *plan, const rn_ir *ir, const rn_ir_op *op,
                               rn_op_outcome *outcome) {
    const rn_program_op *source = op->source;
    *outcome = (rn_op_outcome){.node = source->node,
                               .name = source->fed ? source->fed->value.name : source->node->name,
                               .place = op->place,
                               .source = source,
                               .storage = op->result ? op->result->name : NULL};
    /* A reason with estimates in it is not interned, and lives only as long as the IR. */
    if (rn_device_set_places_by_cost(ir->devices))
        outcome->place.reason = rn_arena_printf(&plan->arena, "%s", op->place.reason);
    return outcome->place.reason ? RN_OK : RN_OUT_OF_MEMORY;
}

/* All the copies of an unrolled op share one outcome, which has the place of the first with work.
 */
typedef struct listing {
    rn_op_outcome *outcome;
    bool has_work;
} listing;

static rn_status record_outcomes(rn_plan *plan, const rn_ir *ir, listing *listings) {
    for (size_t i = 0; i < ir->segment->ops.count; i++) {
        const rn_ir_op *op = &ir->ops[i];
        if (!is_worth_listing(ir, op))
            continue;
        listing *listed = &listings[rn_segment_find(ir->segment, ir->segment->ops.items[i])];
        bool is_new = !listed->outcome;
        if (is_new)
            listed->outcome = &plan->outcomes[plan->outcome_count++];
        if (is_new || (!listed->has_work && has_work(ir, op)))
            RN_TRY(begin_outcome(plan, ir, op, listed->outcome));
        listed->has_work |= has_work(ir, op);
        RN_TRY(describe_op(plan, ir, (int)i, listed->outcome));
    }
    return RN_OK;
}

/* The kernels that write the undo log belong to no op's steps, and count as part of the scatter
 * that follows them. */
static void count_logging(rn_plan *plan) {
    int next = RN_NO_INDEX;
    for (size_t i = plan->undo_step_count ? plan->step_count : 0; i-- > 0;) {
        rn_plan_step *step = &plan->steps[i];
        if (step->kernel && step->outcome == RN_NO_INDEX)
            step->outcome = next;
        next = step->kernel ? step->outcome : next;
    }
}

rn_status rn_plan_record_outcomes(rn_plan *plan, const rn_ir *ir) {
    size_t count = ir->segment->ops.count;
    plan->outcomes = RN_NEW(&plan->arena, rn_op_outcome, RN_MIN(count, ir->program->ops.count));
    listing *listings = rn_zalloc_array(count, sizeof *listings);
    rn_status status =
        plan->outcomes && listings ? record_outcomes(plan, ir, listings) : rn_out_of_memory();
    rn_free(listings);
    count_logging(plan);
    return status;
}
