/* The plan cache: finds a segment's plan for the shapes at hand, or has one compiled. */
#include <string.h>

#include "runtime/compiler/compile.h"
#include "runtime/executor/cache.h"

static bool plan_matches(const rn_plan *plan, const rn_segment *segment, const rn_slot *slots) {
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const rn_plan_input *input = &plan->inputs[i];
        const rn_slot *slot = &slots[segment->inputs.items[i].slot];
        if (!rn_shape_equal(&input->type.shape, &slot->type.shape) || input->device != slot->device)
            return false;
        size_t bytes = input->contents ? rn_slot_bytes(slot) : 0;
        if (bytes && memcmp(input->contents, slot->contents, bytes) != 0)
            return false;
    }
    for (size_t i = 0; i < segment->outputs.count; i++)
        if (plan->outputs[i].wanted_device != slots[segment->outputs.items[i].slot].wanted_device)
            return false;
    return true;
}

/* The compiler is told about the slots, and never sees them. */
static rn_status read_signature(const rn_run *run, const rn_segment *segment, rn_arena *arena,
                                rn_signature *out) {
    rn_plan_input *inputs = RN_NEW(arena, rn_plan_input, segment->inputs.count);
    rn_output_request *outputs = RN_NEW(arena, rn_output_request, segment->outputs.count);
    int *feed_devices = RN_NEW(arena, int, run->program->feed_count);
    if (!inputs || !outputs || !feed_devices)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const rn_segment_value *input = &segment->inputs.items[i];
        const rn_slot *slot = &run->slots[input->slot];
        inputs[i] =
            (rn_plan_input){slot->type, slot->device, input->needs_data ? slot->contents : NULL};
    }
    for (size_t i = 0; i < segment->outputs.count; i++) {
        const rn_slot *slot = &run->slots[segment->outputs.items[i].slot];
        outputs[i] = (rn_output_request){slot->wanted_device};
    }
    for (size_t i = 0; i < run->program->feed_count; i++)
        feed_devices[i] = run->slots[i].device;
    *out = (rn_signature){inputs, outputs, feed_devices, &run->free_lists};
    return RN_OK;
}

static rn_status compile(const rn_run *run, const rn_segment *segment, rn_plan **out) {
    rn_arena arena = {0};
    rn_signature signature;
    rn_status status = read_signature(run, segment, &arena, &signature);
    if (!status)
        status = rn_compile(run->resources, run->context, run->program, segment, &signature, out);
    rn_arena_release(&arena);
    return status;
}

/* The cache and each run that last used a plan hold a reference to it. */
static void release_plan(rn_resources *resources, rn_plan *plan) {
    while (plan && !--plan->refcount) {
        rn_plan *lender = plan->lender;
        rn_plan_free(resources, plan);
        plan = lender;
    }
}

void rn_run_forget_plan(rn_run *run, int segment) {
    release_plan(run->resources, run->plans[segment]);
    run->plans[segment] = NULL;
}

void rn_plan_cache_trim(rn_resources *resources, rn_plan_cache *plans, int kept) {
    rn_plan **link = &plans->newest;
    for (int i = 0; *link && i < kept; i++)
        link = &(*link)->next;
    while (*link) {
        rn_plan *plan = *link;
        *link = plan->next;
        release_plan(resources, plan);
    }
}

/* Every launch writes them, so they get cache lines that no other thread's data shares. */
static rn_status reserve_operands(rn_run *run, int count) {
    if (count <= run->operand_capacity)
        return RN_OK;
    void **operands = rn_aligned_alloc(rn_align_up((size_t)count * sizeof *operands, RN_ALIGNMENT));
    if (!operands)
        return rn_out_of_memory();
    rn_aligned_free(run->operands);
    run->operands = operands;
    run->operand_capacity = count;
    return RN_OK;
}

static rn_status adopt_plan(rn_run *run, int index, rn_plan *plan) {
    RN_TRY(reserve_operands(run, plan->max_addresses));
    plan->refcount++;
    rn_run_forget_plan(run, index);
    run->plans[index] = plan;
    return RN_OK;
}

/* A duplicate's original has run before it, and most likely on the same shapes. */
static rn_plan *find_lender(const rn_run *run, const rn_segment *segment) {
    rn_plan *plan =
        segment->original ? run->plans[segment->original - run->program->segments] : NULL;
    return plan && plan_matches(plan, segment, run->slots) ? plan : NULL;
}

/* Borrowing is so quick that only the run keeps the result. */
static rn_status borrow_plan(rn_run *run, int index, rn_plan *lender) {
    rn_plan *plan;
    RN_TRY(reserve_operands(run, lender->max_addresses));
    RN_TRY(rn_plan_borrow(run->program, &run->program->segments[index], lender, &plan));
    return adopt_plan(run, index, plan);
}

static rn_status switch_plan(rn_run *run, int index) {
    const rn_segment *segment = &run->program->segments[index];
    rn_plan_cache *plans = &run->executable->plans[index];
    rn_plan **link = &plans->newest;
    while (*link && !plan_matches(*link, segment, run->slots))
        link = &(*link)->next;
    rn_plan *plan = *link;
    if (plan && rn_is_overdue(run->resources, plan->deferral)) {
        *link = plan->next;
        release_plan(run->resources, plan);
        plan = NULL;
    }
    bool is_cached = plan != NULL;
    if (is_cached) {
        *link = plan->next;
    } else {
        rn_cache_evict_plans(run->executable, index);
        RN_TRY(compile(run, segment, &plan));
        plan->refcount = 1;
        rn_plan_log(run->resources, plan, &plans->last_logged);
    }
    plan->next = plans->newest;
    plans->newest = plan;
    if (!is_cached) {
        rn_cache_note_growth(run->executable, index);
        RN_TRY(rn_cache_note_shapes(run->executable, index));
    }
    return adopt_plan(run, index, plan);
}

static rn_status find_plan(rn_run *run, int segment) {
    const rn_plan *last = run->plans[segment];
    if (last && plan_matches(last, &run->program->segments[segment], run->slots) &&
        !rn_is_overdue(run->resources, last->deferral))
        return RN_OK;
    RN_TRY(rn_run_wait(run));
    rn_mutex_lock(&run->resources->lock);
    rn_plan *lender = find_lender(run, &run->program->segments[segment]);
    rn_status status = lender ? borrow_plan(run, segment, lender) : switch_plan(run, segment);
    rn_mutex_unlock(&run->resources->lock);
    return status;
}

rn_status rn_run_find_plan(rn_run *run, int segment) {
    RN_TRY(find_plan(run, segment));
    if (run->request.mode != RN_RUN_DRY)
        rn_note_deferral(run->resources, run->plans[segment]->deferral);
    return RN_OK;
}
