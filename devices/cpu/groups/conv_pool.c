/* Fusing a convolution with the 2x2 max pool after it. The kernel takes the maximum of four sums
 * while they are still in registers, so it stores a quarter as much, and applies its epilogue to a
 * quarter as many values. Maps that follow the pool join that epilogue. */
#include "devices/cpu/conv/conv.h"
#include "devices/cpu/groups/groups.h"
#include "ops/epilogue.h"
#include "ops/fusion.h"

/* Whether the epilogue may be applied after the maximum rather than before. It must be the same
 * monotonic function at every pixel of a channel, as a bias and a relu are. */
static bool commutes_with_maximum(const rn_kernel_desc *convolution) {
    for (int i = 0; i < convolution->code_length; i++) {
        const rn_instr *instr = &convolution->code[i];
        bool is_monotonic =
            instr->opcode == RN_EW_ADD || instr->opcode == RN_EW_MAX || instr->opcode == RN_EW_MIN;
        bool computes = instr->opcode != RN_EW_LOAD && instr->opcode != RN_EW_CONST &&
                        instr->opcode != RN_EW_STORE;
        bool varies_by_pixel = instr->opcode == RN_EW_LOAD && instr->slot &&
                               convolution->views[instr->slot].strides[0];
        if (varies_by_pixel || (computes && !is_monotonic))
            return false;
    }
    return true;
}

static bool absorb_pool(rn_cpu *cpu, const rn_cpu_stage *stage, const rn_kernel_desc *pool,
                        rn_fusion *out) {
    const rn_kernel_desc *convolution = stage->desc;
    if (stage->is_pooled || !rn_pool_halves(convolution, pool) ||
        !commutes_with_maximum(convolution))
        return false;
    out->desc = rn_absorb_pool(convolution, pool, out->operands);
    return rn_cpu_conv_can_pool(cpu, &out->desc);
}

/* Every input gets an id of its own, so the stage's inputs stay those of its members, in order. */
static bool absorb_map(const rn_cpu_stage *stage, const rn_kernel_desc *map, int input,
                       rn_fusion *out) {
    if (!stage->is_pooled || rn_kernel_can_fault(map))
        return false;
    rn_fusee first = {.desc = stage->desc};
    rn_fusee second = {.desc = map};
    for (int i = 0; i < RN_MAX_MAP_INPUTS; i++) {
        first.ids[i] = i;
        second.ids[i] = RN_MAX_MAP_INPUTS + i;
    }
    return rn_fuse_epilogue(&first, &second, input, out);
}

/* Gives the earlier stage that can absorb this member, or RN_NO_MEMBER. */
static int find_absorber(rn_cpu *cpu, const rn_group *group, const rn_cpu_stage *stages,
                         const rn_member *member, rn_fusion *out) {
    const rn_kernel_desc *desc = member->desc;
    for (int i = 0; i < member->input_count; i++) {
        int producer = member->producers[i];
        if (producer == RN_NO_MEMBER || group->members[producer].readers > 1)
            continue;
        if ((desc->family == RN_POOL && absorb_pool(cpu, &stages[producer], desc, out)) ||
            (desc->family == RN_MAP && absorb_map(&stages[producer], desc, i, out)))
            return producer;
    }
    return RN_NO_MEMBER;
}

rn_status rn_cpu_find_stages(rn_cpu *cpu, const rn_group *group, rn_arena *arena, int *out_next,
                             rn_cpu_stage **out) {
    rn_cpu_stage *stages = *out = RN_NEW(arena, rn_cpu_stage, group->count);
    if (!stages)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < group->count; i++) {
        const rn_member *member = &group->members[i];
        stages[i] = (rn_cpu_stage){.desc = member->desc, .first = member};
        rn_fusion fusion;
        int absorber = find_absorber(cpu, group, stages, member, &fusion);
        if (absorber == RN_NO_MEMBER)
            continue;
        rn_kernel_desc *desc = rn_arena_copy(arena, &fusion.desc, 1, sizeof *desc);
        if (!desc)
            return RN_OUT_OF_MEMORY;
        RN_TRY(rn_kernel_keep(desc, arena));
        stages[i] =
            (rn_cpu_stage){.desc = desc, .is_pooled = true, .first = stages[absorber].first};
        stages[absorber].desc = NULL;
        out_next[absorber] = i;
    }
    return RN_OK;
}
