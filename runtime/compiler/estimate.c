/* Prices each step of a plan by the model, as it would be in a steady run. */
#include <math.h>

#include "devices/cuda/routes/groups.h"
#include "runtime/compiler/emit.h"

/* On a GPU a group is one kernel: as long as its slowest member if that feeds the other, and with
 * one latency if they stand side by side. */
static rn_cost cost_of_group(const rn_speeds *speeds, const rn_step *group) {
    rn_cost cost = rn_model_kernel(speeds, &group->members[0]->desc);
    for (int i = 1; i < group->member_count; i++) {
        double busy = rn_model_kernel(speeds, &group->members[i]->desc).busy;
        if (group->device == RN_CPU)
            cost.busy += busy;
        else if (group->is_parallel)
            cost.busy += busy - speeds->kernel_latency;
        else
            cost.busy = fmax(cost.busy, busy);
    }
    return cost;
}

static rn_cost cost_of_step(const rn_speeds *speeds, const rn_step *step) {
    if (step->kind == RN_STEP_COPY) {
        uint64_t bytes = rn_buffer_bytes(step->operands[0]);
        if (step->operands[0]->device != step->operands[1]->device)
            return rn_model_copy(speeds, bytes);
        return (rn_cost){.busy = rn_model_traffic(speeds, 2 * (double)bytes),
                         .launch = speeds->launch};
    }
    if (!step->kernel)
        return (rn_cost){0};
    rn_cost cost = step->kind == RN_STEP_GROUP ? cost_of_group(speeds, step)
                                               : rn_model_kernel(speeds, &step->desc);
    double more_launches = fmax((double)step->kernel->launches - 1, 0);
    cost.busy += more_launches * speeds->kernel_latency;
    cost.launch += more_launches * speeds->launch;
    return cost;
}

static bool can_be_replayed(const rn_plan_step *step, int gpu) {
    bool is_small_copy = step->kind == RN_STEP_COPY && (step->copy.from == step->copy.to ||
                                                        step->copy.bytes <= RN_CUDA_MAX_GRAPH_COPY);
    return step->device == gpu && (step->kernel || is_small_copy);
}

/* Makes one replay of the steps from `first` on, if they have a kernel. Returns where it ends. */
static size_t model_replay(rn_plan *plan, const rn_speeds *speeds, size_t first) {
    size_t end = first;
    bool has_kernel = false;
    for (; end < plan->step_count && can_be_replayed(&plan->steps[end], plan->steps[first].device);
         end++)
        has_kernel |= plan->steps[end].kernel != NULL;
    for (size_t i = first; has_kernel && i < end; i++) {
        plan->costs[i].cost.launch = i == first ? speeds->replay : 0;
        plan->costs[i].is_replayed = true;
    }
    return end;
}

rn_status rn_plan_estimate(rn_plan *plan, const rn_ir *ir) {
    plan->costs = RN_NEW(&plan->arena, rn_step_cost, plan->step_count);
    if (!plan->costs)
        return RN_OUT_OF_MEMORY;
    const rn_speeds *speeds = ir->devices->speeds;
    for (size_t i = 0; i < plan->step_count; i++)
        plan->costs[i].cost = cost_of_step(&speeds[plan->steps[i].device], ir->schedule.items[i]);
    for (size_t i = 0, end = 0; i < plan->step_count; i++) {
        if (i >= end && speeds[plan->steps[i].device].replay > 0)
            end = model_replay(plan, &speeds[plan->steps[i].device], i);
        plan->modelled_seconds += plan->costs[i].cost.busy + plan->costs[i].cost.launch;
    }
    return RN_OK;
}
