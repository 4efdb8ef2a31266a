/* Composite ops: where a device has one kernel for a whole op, it replaces the op's lowering. */
#include "runtime/planning/draft.h"

static bool is_taken_whole(const rn_draft *draft, const rn_step *step) {
    if (!step->live || !step->whole)
        return false;
    for (int i = 0; i < step->whole->desc.input_count; i++) {
        const rn_buffer *input = step->whole->operands[i];
        if (input->producer && !input->producer->live && !input->is_constant)
            return false;
    }
    rn_device *device = draft->planner->machine->devices[step->device];
    const char *reason;
    return device->vtable->supports(device, &step->whole->desc, &reason);
}

rn_status rn_draft_select_composites(rn_draft *draft) {
    bool has_changed = false;
    for (size_t i = 0; i < draft->steps.count; i++) {
        rn_step *step = draft->steps.items[i];
        if (!is_taken_whole(draft, step))
            continue;
        step->desc = step->whole->desc;
        step->operands = step->whole->operands;
        has_changed = true;
    }
    if (has_changed)
        rn_draft_mark_live(draft);
    return RN_OK;
}
