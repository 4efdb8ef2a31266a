/* Freeing a plan, and logging where its ops run. */
#include "runtime/plan.h"

#include "runtime/resources/placement.h"

void rn_plan_free(rn_resources *resources, rn_plan *plan) {
    if (!plan)
        return;
    /* Newest first, as a sequence points to the kernels of its members. */
    for (size_t i = plan->kernels.count; i-- > 0;)
        plan->kernels.items[i]->destroy(plan->kernels.items[i]);
    for (size_t i = 0; i < plan->constants.count; i++)
        rn_constant_pool_release(&resources->constants, plan->constants.items[i].pooled,
                                 plan->constants.items[i].keeps_data);
    rn_free(plan->kernels.items);
    rn_free(plan->constants.items);
    rn_arena_release(&plan->arena);
    rn_free(plan);
}

rn_label rn_op_outcome_kernel_label(const rn_op_outcome *outcome) {
    if (!outcome->relation)
        return rn_label_printf("%s", outcome->kernel);
    return rn_label_printf("%s, %s '%s'", outcome->kernel, outcome->relation,
                           outcome->related->name);
}

/* Each cause is logged once. Naming an op tells more than naming a constant, so ops go first. */
static void log_obstacles(rn_resources *resources, const rn_plan *plan, bool of_ops) {
    for (size_t i = 0; i < plan->outcome_count; i++) {
        const rn_op_outcome *outcome = &plan->outcomes[i];
        if ((outcome->node->kind == RN_NODE_OP) == of_ops)
            rn_placement_log_obstacle(resources, outcome->node, &outcome->place);
    }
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
    for (size_t i = 0; i < plan->outcome_count; i++) {
        const rn_op_outcome *outcome = &plan->outcomes[i];
        rn_log(&logger, RN_LOG_INFO, "%s: (%s): %s [%s] %s", outcome->name,
               rn_node_op_name(outcome->node),
               rn_device_label(resources->devices->items[outcome->place.device]).text,
               rn_op_outcome_kernel_label(outcome).text, outcome->place.reason);
    }
}
