/* Dead-code elimination. Going backwards, a step dies if nothing reads what it writes, and its
 * inputs then lose a reader, so that a whole unused chain goes in one sweep. */
#include "runtime/compiler/passes/passes.h"

static bool is_read(const rn_step *step) {
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++)
        if (step->operands[i]->readers)
            return true;
    return false;
}

/* An unrolled step that draws in vain still uses up its numbers, as it would in the loop. */
static bool advances_loop_stream(const rn_ir *ir, const rn_step *step) {
    return ir->segment->is_unrolled && step->kind == RN_STEP_RNG_STATE && step->blame->region;
}

/* The other ranks wait for an all-reduce, even if this rank's share leaves it nothing to read it.
 */
static bool has_effect(const rn_ir *ir, const rn_step *step) {
    return step->kind == RN_STEP_ALL_REDUCE || advances_loop_stream(ir, step);
}

rn_status rn_eliminate_dead_code(rn_ir *ir) {
    for (size_t i = ir->steps.count; i-- > 0;) {
        rn_step *step = ir->steps.items[i];
        if (!step->live || is_read(step) || has_effect(ir, step))
            continue;
        step->live = false;
        rn_step_count_reads(step, -1);
    }
    return RN_OK;
}
