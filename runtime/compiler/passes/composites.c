/* Composite ops, such as attention. Lowering comes before placement and cannot ask a device, so it
 * records both forms of such an op: its simpler steps, and one kernel for the whole. Here the one
 * replaces the others wherever the op's device supports it. StableHLO's `composite` is the same. */
#include "runtime/compiler/passes/passes.h"

static bool is_taken_whole(const rn_ir *ir, const rn_step *step) {
    if (!step->live || !step->whole)
        return false;
    /* An input that only the whole kernel reads has been eliminated, and has no device. */
    for (int i = 0; i < step->whole->desc.input_count; i++) {
        const rn_buffer *input = step->whole->operands[i];
        if (input->producer && !input->producer->live && !input->is_constant)
            return false;
    }
    rn_device *device = ir->devices->items[step->device];
    const char *reason;
    return device->vtable->supports(device, &step->whole->desc, &reason);
}

rn_status rn_select_composites(rn_ir *ir) {
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *step = ir->steps.items[i];
        if (!is_taken_whole(ir, step))
            continue;
        rn_step_count_reads(step, -1);
        step->desc = step->whole->desc;
        step->operands = step->whole->operands;
        rn_step_count_reads(step, +1);
    }
    return rn_eliminate_dead_code(ir);
}
