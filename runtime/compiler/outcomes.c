/* What became of each op of a plan, for the log and for reports. */
#include <string.h>

#include "runtime/compiler/passes/slices.h"
#include "runtime/plan.h"
#include "runtime/resources/placement.h"

static const char *describe_idle_op(const rn_ir_op *op, bool is_cancelled, rn_op_outcome *outcome) {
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
        outcome->relation = "the same work as";
        outcome->related = op->same_as->source->node;
        return "none";
    }
    if (is_cancelled)
        return "none: cancelled by another rearrangement";
    return op->first_step == op->end_step ? "none: a view of its input"
                                          : "none: no step reads its elements";
}

static double model_step(const rn_ir *ir, const rn_step *step) {
    const rn_speeds *speeds = &ir->resources->devices->speeds[step->device];
    double seconds = step->kernel && !step->chain ? rn_model_kernel(speeds, &step->desc) : 0;
    for (int i = 0; step->chain && i < step->chain->length; i++)
        seconds += rn_model_kernel(speeds, &step->chain->links[i]->desc);
    return seconds;
}

static rn_status describe_op(rn_plan *plan, const rn_ir *ir, int index, rn_op_outcome *outcome) {
    const rn_ir_op *op = &ir->ops[index];
    bool is_cancelled = false;
    for (size_t i = op->first_step; i < op->end_step; i++) {
        const rn_step *step = ir->steps.items[i];
        while (step->fused_into)
            step = step->fused_into;
        is_cancelled |= step->is_cancelled;
        if (!step->kernel && !(step->live && step->kind == RN_STEP_ALL_REDUCE))
            continue;
        const char *name = step->kernel ? step->kernel->name : "the group's all_reduce";
        if (!outcome->kernel)
            outcome->kernel = name;
        else if (!strstr(outcome->kernel, name))
            outcome->kernel = rn_arena_printf(&plan->arena, "%s + %s", outcome->kernel, name);
        if (!outcome->kernel)
            return RN_OUT_OF_MEMORY;
        const rn_step *timed = step->runner ? step->runner : step;
        if (timed->op == index) {
            plan->steps[timed->position].modelled_seconds = model_step(ir, timed);
            plan->steps[timed->position].outcome = (int)(outcome - plan->outcomes);
        } else {
            outcome->relation = step->op == index ? "in slices with" : "fused into";
            outcome->related = ir->ops[step->op == index ? timed->op : step->op].source->node;
        }
    }
    if (!outcome->kernel)
        outcome->kernel = describe_idle_op(op, is_cancelled, outcome);
    return RN_OK;
}

/* Literals are left out, and so is an op that an earlier segment has listed, unless it runs here.
 */
static bool is_worth_listing(const rn_ir *ir, const rn_ir_op *op) {
    const rn_node *node = op->source->node;
    for (size_t i = op->first_step; i < op->end_step; i++)
        if (ir->steps.items[i]->live)
            return true;
    return op->source->listed_in == ir->segment - ir->program->segments &&
           (node->kind != RN_NODE_CONSTANT || node->named_by_user || op->source->fed);
}

rn_status rn_plan_record_outcomes(rn_plan *plan, const rn_ir *ir) {
    plan->outcomes = RN_NEW(&plan->arena, rn_op_outcome, ir->segment->ops.count);
    if (!plan->outcomes)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < ir->segment->ops.count; i++) {
        const rn_ir_op *op = &ir->ops[i];
        if (!is_worth_listing(ir, op))
            continue;
        const rn_program_op *source = op->source;
        rn_op_outcome *outcome = &plan->outcomes[plan->outcome_count++];
        *outcome =
            (rn_op_outcome){.node = source->node,
                            .name = source->fed ? source->fed->value.name : source->node->name,
                            .place = op->place,
                            .source = source,
                            .storage = op->result ? op->result->name : NULL};
        /* A reason with estimates in it belongs to the draft. */
        if (rn_device_set_places_by_cost(ir->resources->devices))
            outcome->place.reason = rn_arena_printf(&plan->arena, "%s", op->place.reason);
        if (!outcome->place.reason)
            return RN_OUT_OF_MEMORY;
        RN_TRY(describe_op(plan, ir, (int)i, outcome));
    }
    return RN_OK;
}

rn_label rn_op_outcome_kernel_label(const rn_op_outcome *outcome) {
    if (!outcome->relation)
        return rn_label_printf("%s", outcome->kernel);
    return rn_label_printf("%s, %s '%s'", outcome->kernel, outcome->relation,
                           outcome->related->name);
}

/* An op says more than a constant about what was lost, so ops get the first word. */
static void log_obstacles(rn_resources *resources, const rn_plan *plan, bool of_ops) {
    for (const rn_op_outcome *outcome = plan->outcomes;
         outcome < plan->outcomes + plan->outcome_count; outcome++)
        if ((outcome->node->kind == RN_NODE_OP) == of_ops)
            rn_placement_log_obstacle(resources, outcome->node, &outcome->place);
}

void rn_plan_log(rn_resources *resources, const rn_plan *plan, rn_fingerprint *last_logged) {
    log_obstacles(resources, plan, true);
    log_obstacles(resources, plan, false);
    const rn_options *options = resources->devices->options;
    rn_logger logger = options->devices.logger;
    if (!options->log_device_placement || logger.level == RN_LOG_OFF)
        return;
    rn_fingerprint devices = {0};
    for (size_t i = 0; i < plan->outcome_count; i++)
        rn_fingerprint_add_int(&devices, plan->outcomes[i].place.device);
    if (rn_fingerprint_equal(devices, *last_logged))
        return;
    *last_logged = devices;
    logger.level = RN_LOG_INFO; /* these lines were asked for by name */
    for (const rn_op_outcome *outcome = plan->outcomes;
         outcome < plan->outcomes + plan->outcome_count; outcome++)
        rn_log(&logger, RN_LOG_INFO, "%s: (%s): %s [%s] %s", outcome->name,
               rn_node_op_name(outcome->node),
               rn_device_label(resources->devices->items[outcome->place.device]).text,
               rn_op_outcome_kernel_label(outcome).text, outcome->place.reason);
}
