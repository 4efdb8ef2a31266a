/* What became of each op of a plan, for the log and for reports. */
#include <string.h>

#include "runtime/placement/policy.h"
#include "runtime/planning/plan.h"
#include "runtime/planning/slices.h"

static const char *describe_idle_op(const rn_draft_op *op, bool is_cancelled, rn_note *note) {
    const rn_program_op *source = op->source;
    if (source->fed)
        return "none: it is fed";
    if (source->node->kind == RN_NODE_VARIABLE)
        return "none: it is a variable";
    if (source->node->kind == RN_NODE_CONSTANT)
        return "none: it is a constant";
    if (op->result && op->result->is_constant)
        return "none: worked out while planning";
    if (op->same_as) {
        note->relation = "the same work as";
        note->related = op->same_as->source->node;
        return "none";
    }
    if (is_cancelled)
        return "none: cancelled by another rearrangement";
    return op->first_step == op->end_step ? "none: a view of its input"
                                          : "none: no step reads its elements";
}

static double model_step(const rn_draft *draft, const rn_step *step) {
    const rn_speeds *speeds = &draft->planner->machine->speeds[step->device];
    double seconds = step->kernel && !step->chain ? rn_model_kernel(speeds, &step->desc) : 0;
    for (int i = 0; step->chain && i < step->chain->length; i++)
        seconds += rn_model_kernel(speeds, &step->chain->links[i]->desc);
    return seconds;
}

static rn_status describe_op(rn_plan *plan, const rn_draft *draft, int index, rn_note *note) {
    const rn_draft_op *op = &draft->ops[index];
    bool is_cancelled = false;
    for (size_t i = op->first_step; i < op->end_step; i++) {
        const rn_step *step = draft->steps.items[i];
        while (step->fused_into)
            step = step->fused_into;
        is_cancelled |= step->is_cancelled;
        if (!step->kernel && !(step->live && step->kind == RN_STEP_SHARE))
            continue;
        const char *name = step->kernel ? step->kernel->name : "the group's all_reduce";
        if (!note->kernel)
            note->kernel = name;
        else if (!strstr(note->kernel, name))
            note->kernel = rn_arena_printf(&plan->arena, "%s + %s", note->kernel, name);
        if (!note->kernel)
            return RN_OUT_OF_MEMORY;
        const rn_step *timed = step->runner ? step->runner : step;
        if (timed->op == index) {
            plan->steps[timed->position].modelled_seconds = model_step(draft, timed);
            plan->steps[timed->position].note = (int)(note - plan->notes);
        } else {
            note->relation = step->op == index ? "in slices with" : "fused into";
            note->related = draft->ops[step->op == index ? timed->op : step->op].source->node;
        }
    }
    if (!note->kernel)
        note->kernel = describe_idle_op(op, is_cancelled, note);
    return RN_OK;
}

/* Literals are left out, and so is an op that an earlier segment has listed, unless it runs here.
 */
static bool is_worth_a_note(const rn_draft *draft, const rn_draft_op *op) {
    const rn_node *node = op->source->node;
    for (size_t i = op->first_step; i < op->end_step; i++)
        if (draft->steps.items[i]->live)
            return true;
    return op->source->listed_in == draft->segment - draft->program->segments &&
           (node->kind != RN_NODE_CONSTANT || node->named_by_user || op->source->fed);
}

rn_status rn_plan_take_notes(rn_plan *plan, const rn_draft *draft) {
    plan->notes = RN_NEW(&plan->arena, rn_note, draft->segment->ops.count);
    if (!plan->notes)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < draft->segment->ops.count; i++) {
        const rn_draft_op *op = &draft->ops[i];
        if (!is_worth_a_note(draft, op))
            continue;
        const rn_program_op *source = op->source;
        rn_note *note = &plan->notes[plan->note_count++];
        *note = (rn_note){.node = source->node,
                          .name = source->fed ? source->fed->value.name : source->node->name,
                          .place = op->place,
                          .source = source,
                          .storage = op->result ? op->result->name : NULL};
        /* A reason with estimates in it belongs to the draft. */
        if (rn_machine_places_by_cost(draft->planner->machine))
            note->place.reason = rn_arena_printf(&plan->arena, "%s", op->place.reason);
        if (!note->place.reason)
            return RN_OUT_OF_MEMORY;
        RN_TRY(describe_op(plan, draft, (int)i, note));
    }
    return RN_OK;
}

rn_label rn_note_kernel_label(const rn_note *note) {
    if (!note->relation)
        return rn_label_printf("%s", note->kernel);
    return rn_label_printf("%s, %s '%s'", note->kernel, note->relation, note->related->name);
}

/* An op says more than a constant about what was lost, so ops get the first word. */
static void log_obstacles(rn_planner *planner, const rn_plan *plan, bool of_ops) {
    for (const rn_note *note = plan->notes; note < plan->notes + plan->note_count; note++)
        if ((note->node->kind == RN_NODE_OP) == of_ops)
            rn_policy_log_obstacle(planner, note->node, &note->place);
}

void rn_plan_log(rn_planner *planner, const rn_plan *plan, rn_fingerprint *last_logged) {
    log_obstacles(planner, plan, true);
    log_obstacles(planner, plan, false);
    const rn_options *options = planner->machine->options;
    rn_logger logger = options->devices.logger;
    if (!options->log_device_placement || logger.level == RN_LOG_OFF)
        return;
    rn_fingerprint devices = {0};
    for (size_t i = 0; i < plan->note_count; i++)
        rn_fingerprint_add_int(&devices, plan->notes[i].place.device);
    if (rn_fingerprint_equal(devices, *last_logged))
        return;
    *last_logged = devices;
    logger.level = RN_LOG_INFO; /* these lines were asked for by name */
    for (const rn_note *note = plan->notes; note < plan->notes + plan->note_count; note++)
        rn_log(&logger, RN_LOG_INFO, "%s: (%s): %s [%s] %s", note->name,
               rn_node_op_name(note->node),
               rn_device_label(planner->machine->devices[note->place.device]).text,
               rn_note_kernel_label(note).text, note->place.reason);
}
