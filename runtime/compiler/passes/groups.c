/* Offering groups of steps to their devices, which may take each as one kernel. devices/group.h has
 * the contract. All kinds of group go the same way: describe the steps, let the device choose
 * among them, and have it prepare what it chose. */
#include "devices/group.h"
#include "runtime/compiler/passes/passes.h"

/* ---- Describing steps to a device ---- */

static rn_member_kind kind_of(const rn_step *step) {
    if (step->kind != RN_STEP_COPY)
        return RN_MEMBER_KERNEL;
    int from = step->operands[0]->device;
    int to = step->operands[1]->device;
    if (from == to)
        return RN_MEMBER_COPY;
    return from == RN_CPU ? RN_MEMBER_UPLOAD : RN_MEMBER_DOWNLOAD;
}

static rn_member describe_step(const rn_step *step, const int *producers) {
    rn_member member = {.kind = kind_of(step),
                        .input_count = step->desc.input_count,
                        .output_count = step->desc.output_count,
                        .kernel = step->kernel,
                        .producers = producers};
    if (step->kind == RN_STEP_KERNEL)
        member.desc = step->prepared_desc ? step->prepared_desc : &step->desc;
    if (step->kind == RN_STEP_COPY)
        member.bytes = (size_t)rn_buffer_bytes(step->operands[0]);
    for (int i = member.input_count; i < rn_step_operand_count(step); i++)
        member.readers += step->operands[i]->readers;
    return member;
}

/* NULL when out of memory. It notes each step's index in step->member. */
static rn_group *describe(rn_group_kind kind, rn_step *const *steps, int count, rn_arena *arena) {
    rn_group *group = RN_NEW(arena, rn_group, 1);
    rn_member *members = RN_NEW(arena, rn_member, count);
    if (!group || !members)
        return NULL;
    *group = (rn_group){kind, members, count};
    for (int i = 0; i < count; i++) {
        int *producers = RN_NEW(arena, int, steps[i]->desc.input_count);
        if (!producers)
            return NULL;
        for (int j = 0; j < steps[i]->desc.input_count; j++) {
            const rn_step *producer = steps[i]->operands[j]->producer;
            bool is_member =
                producer && producer->member < i && steps[producer->member] == producer;
            producers[j] = is_member ? producer->member : RN_NO_MEMBER;
        }
        steps[i]->member = i;
        members[i] = describe_step(steps[i], producers);
    }
    return group;
}

/* Gives, for each step, the last step of the group that its device puts it in. */
static rn_status make_offer(rn_ir *ir, rn_group_kind kind, rn_step *const *steps, int count,
                            int **out_last) {
    rn_device *device = ir->devices->items[steps[0]->device];
    int *last = *out_last = RN_NEW(&ir->arena, int, count);
    if (!last)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < count; i++)
        last[i] = RN_NO_MEMBER;
    if (!device->vtable->choose_groups)
        return RN_OK;
    rn_arena arena = {0};
    const rn_group *offer = describe(kind, steps, count, &arena);
    rn_status status =
        offer ? device->vtable->choose_groups(device, offer, last) : RN_OUT_OF_MEMORY;
    rn_arena_release(&arena);
    return status;
}

/* ---- Fused and parallel groups ---- */

static bool is_passed_within(const rn_step *group, const rn_buffer *input) {
    return input->producer && !input->producer->live && input->producer->fused_into == group;
}

/* The last member's step becomes the group, and a copy of it joins the other members. */
static rn_status become_group(rn_ir *ir, rn_step *group) {
    rn_step *last = rn_arena_copy(&ir->arena, group, 1, sizeof *group);
    if (!last)
        return RN_OUT_OF_MEMORY;
    group->members[group->member_count++] = last;
    int room = 0;
    for (int i = 0; i < group->member_count; i++)
        room += rn_step_operand_count(group->members[i]);
    group->operands = RN_NEW(&ir->arena, rn_buffer *, room);
    if (!group->operands)
        return RN_OUT_OF_MEMORY;
    int count = 0;
    for (int i = 0; i < group->member_count; i++) {
        const rn_step *member = group->members[i];
        for (int j = 0; j < member->desc.input_count; j++)
            if (!is_passed_within(group, member->operands[j]))
                group->operands[count++] = member->operands[j];
        if (rn_kernel_can_fault(&member->desc))
            group->blame = member->blame;
    }
    group->kind = RN_STEP_GROUP;
    group->desc = (rn_kernel_desc){.input_count = count};
    for (int i = group->is_parallel ? 0 : group->member_count - 1; i < group->member_count; i++) {
        const rn_step *member = group->members[i];
        for (int j = member->desc.input_count; j < rn_step_operand_count(member); j++) {
            member->operands[j]->producer = group;
            group->operands[count + group->desc.output_count++] = member->operands[j];
        }
    }
    return RN_OK;
}

static rn_status form_groups(rn_ir *ir, rn_group_kind kind, rn_step *const *steps, int count) {
    int *last;
    RN_TRY(make_offer(ir, kind, steps, count, &last));
    int *sizes = RN_NEW(&ir->arena, int, count);
    if (!sizes)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < count; i++)
        if (last[i] != RN_NO_MEMBER)
            sizes[last[i]]++;
    for (int i = 0; i < count; i++) {
        if (last[i] == RN_NO_MEMBER)
            continue;
        rn_step *group = steps[last[i]];
        if (!group->members)
            group->members = RN_NEW(&ir->arena, rn_step *, sizes[last[i]]);
        if (!group->members)
            return RN_OUT_OF_MEMORY;
        if (last[i] == i) {
            group->is_parallel = kind == RN_GROUP_PARALLEL;
            RN_TRY(become_group(ir, group));
        } else {
            group->members[group->member_count++] = steps[i];
            steps[i]->live = false;
            steps[i]->fused_into = group;
        }
    }
    return RN_OK;
}

/* Whether only the plan's results count among the readers of its outputs. Such a step may be put
 * off until any later one. One that folding may still evaluate must stay the kernel that it is. */
static bool is_sink(const rn_step *step, const int *result_counts) {
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++)
        if (step->operands[i]->readers > result_counts[step->operands[i]->number] ||
            step->operands[i]->fold.is_foldable)
            return false;
    return true;
}

static rn_status offer_kernels(rn_ir *ir, rn_group_kind kind, int device, const int *result_counts,
                               rn_step **steps) {
    int count = 0;
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *step = ir->steps.items[i];
        if (rn_step_is_live_kernel(step) && step->device == device &&
            (kind == RN_GROUP_FUSED || is_sink(step, result_counts)))
            steps[count++] = step;
    }
    return count < 2 ? RN_OK : form_groups(ir, kind, steps, count);
}

rn_status rn_fuse_groups(rn_ir *ir) {
    rn_step **steps = RN_NEW(&ir->arena, rn_step *, ir->steps.count);
    int *result_counts = RN_NEW(&ir->arena, int, ir->buffer_count);
    if (!steps || !result_counts)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        result_counts[ir->outputs[i]->number]++;
    for (int device = 0; device < ir->devices->count; device++) {
        RN_TRY(offer_kernels(ir, RN_GROUP_FUSED, device, result_counts, steps));
        if (device != RN_CPU)
            RN_TRY(offer_kernels(ir, RN_GROUP_PARALLEL, device, result_counts, steps));
    }
    return RN_OK;
}

rn_status rn_group_step_prepare(rn_ir *ir, rn_step *step, rn_constant *const *constants) {
    rn_device *device = ir->devices->items[step->device];
    for (int i = 0; i < step->member_count; i++)
        RN_TRY(rn_step_keep_desc(ir, step->members[i]));
    const rn_group *group = describe(step->is_parallel ? RN_GROUP_PARALLEL : RN_GROUP_FUSED,
                                     step->members, step->member_count, &ir->plan->arena);
    return group ? device->vtable->prepare_group(device, group, constants, &step->kernel)
                 : RN_OUT_OF_MEMORY;
}

/* ---- Sequences ---- */

static rn_status prepare_sequence(rn_ir *ir, rn_step *const *steps, int count) {
    rn_device *device = ir->devices->items[steps[0]->device];
    const rn_group *group = describe(RN_GROUP_SEQUENCE, steps, count, &ir->plan->arena);
    rn_plan_sequence *sequence = RN_NEW(&ir->plan->arena, rn_plan_sequence, 1);
    if (!group || !sequence)
        return RN_OUT_OF_MEMORY;
    sequence->members = group->members;
    sequence->step_count = (size_t)count;
    for (int i = 0; i < count; i++)
        sequence->address_count += rn_member_operand_count(&group->members[i]);
    RN_TRY(device->vtable->prepare_group(device, group, NULL, &sequence->kernel));
    steps[0]->sequence = sequence;
    return rn_plan_own_kernel(ir->plan, sequence->kernel);
}

static rn_status offer_stretch(rn_ir *ir, rn_step *const *steps, int count) {
    int *last;
    RN_TRY(make_offer(ir, RN_GROUP_SEQUENCE, steps, count, &last));
    for (int first = 0; first < count; first = RN_MAX(last[first], first) + 1)
        if (last[first] != RN_NO_MEMBER)
            RN_TRY(prepare_sequence(ir, steps + first, last[first] - first + 1));
    return RN_OK;
}

/* The other steps are the executor's own work, on the host. */
static bool is_on_stream(const rn_step *step, int device) {
    return (step->kernel || step->kind == RN_STEP_COPY) && step->device == device;
}

rn_status rn_form_sequences(rn_ir *ir) {
    rn_step *const *steps = ir->schedule.items;
    const size_t count = ir->schedule.count - ir->undo_step_count;
    size_t first = 0;
    while (first < count) {
        size_t end = first;
        while (end < count && is_on_stream(steps[end], steps[first]->device))
            end++;
        if (end > first)
            RN_TRY(offer_stretch(ir, steps + first, (int)(end - first)));
        first = RN_MAX(end, first + 1);
    }
    return RN_OK;
}
