/* Composite ops: where a device has one kernel for a whole op, it replaces the op's lowering. */
#include "runtime/compiler/ir.h"

static bool is_taken_whole(const rn_ir *ir, const rn_step *step) {
    if (!step->live || !step->whole)
        return false;
    for (int i = 0; i < step->whole->desc.input_count; i++) {
        const rn_buffer *input = step->whole->operands[i];
        if (input->producer && !input->producer->live && !input->is_constant)
            return false;
    }
    rn_device *device = ir->resources->devices->items[step->device];
    const char *reason;
    return device->vtable->supports(device, &step->whole->desc, &reason);
}

rn_status rn_select_composites(rn_ir *ir) {
    bool has_changed = false;
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *step = ir->steps.items[i];
        if (!is_taken_whole(ir, step))
            continue;
        step->desc = step->whole->desc;
        step->operands = step->whole->operands;
        has_changed = true;
    }
    if (has_changed)
        rn_eliminate_dead_code(ir);
    return RN_OK;
}
