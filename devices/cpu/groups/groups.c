/* The CPU's answers to the compiler's offers of groups. */
#include "devices/cpu/groups/groups.h"

/* First each member points to the next of its stage or chain, and then to the last. */
static rn_status choose_fused(rn_cpu *cpu, const rn_group *offer, rn_arena *arena, int *last) {
    rn_cpu_stage *stages;
    RN_TRY(rn_cpu_find_stages(cpu, offer, arena, last, &stages));
    for (int i = offer->count; i-- > 0;) {
        if (last[i] != RN_NO_MEMBER) {
            last[i] = last[last[i]];
            continue;
        }
        rn_cpu_chain chain;
        RN_TRY(rn_cpu_find_chain(cpu, offer, stages, i, arena, &chain));
        if (chain.length || stages[i].is_pooled)
            last[i] = i;
        for (int j = 0; j < chain.length; j++)
            last[chain.last_members[j]] = i;
    }
    return RN_OK;
}

rn_status rn_cpu_choose_groups(rn_device *device, const rn_group *offer, int *out_last) {
    if (offer->kind == RN_GROUP_SEQUENCE) {
        rn_cpu_choose_sequences(offer, out_last);
        return RN_OK;
    }
    rn_arena arena = {0};
    rn_status status = choose_fused((rn_cpu *)device, offer, &arena, out_last);
    rn_arena_release(&arena);
    return status;
}

/* Among the members that it chose, the same search finds the same stages and chain again. */
static rn_status prepare_fused(rn_cpu *cpu, const rn_group *group, rn_constant *const *constants,
                               rn_arena *arena, rn_kernel **out) {
    int *next = RN_NEW(arena, int, group->count);
    if (!next)
        return RN_OUT_OF_MEMORY;
    rn_cpu_stage *stages;
    rn_cpu_chain chain;
    int last = group->count - 1;
    RN_TRY(rn_cpu_find_stages(cpu, group, arena, next, &stages));
    RN_TRY(rn_cpu_find_chain(cpu, group, stages, last, arena, &chain));
    if (chain.length)
        return rn_cpu_prepare_chain(cpu, &chain, constants, out);
    return rn_cpu_prepare_as(cpu, stages[last].desc, (rn_cpu_mode){.is_pooled = true}, constants,
                             out);
}

rn_status rn_cpu_prepare_group(rn_device *device, const rn_group *group,
                               rn_constant *const *constants, rn_kernel **out) {
    if (group->kind == RN_GROUP_SEQUENCE)
        return rn_cpu_prepare_sequence(group, out);
    rn_arena arena = {0};
    rn_status status = prepare_fused((rn_cpu *)device, group, constants, &arena, out);
    rn_arena_release(&arena);
    return status;
}
