/* Turning a step into a kernel to be fused, and a fused kernel back into a step. */
#include "runtime/compiler/passes/fused_step.h"

rn_fusee rn_step_fusee(const rn_step *step) {
    rn_fusee fusee = {.desc = &step->desc};
    for (int i = 0; i < step->desc.input_count; i++)
        fusee.ids[i] = step->operands[i]->number;
    return fusee;
}

rn_buffer *rn_step_find_input(const rn_step *step, int number) {
    for (int i = 0; step && i < step->desc.input_count; i++)
        if (step->operands[i]->number == number)
            return step->operands[i];
    return NULL;
}

rn_status rn_step_take_fusion(rn_ir *ir, rn_step *step, const rn_step *producer,
                              const rn_fusion *fusion, rn_buffer *const *outputs) {
    rn_kernel_desc desc = fusion->desc;
    rn_buffer **operands = RN_NEW(&ir->arena, rn_buffer *, desc.input_count + desc.output_count);
    if (!operands)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_kernel_keep(&desc, &ir->arena));
    for (int i = 0; i < desc.input_count; i++) {
        operands[i] = rn_step_find_input(step, fusion->ids[i]);
        if (!operands[i])
            operands[i] = rn_step_find_input(producer, fusion->ids[i]);
    }
    for (int i = 0; i < desc.output_count; i++)
        operands[desc.input_count + i] = outputs[i];
    rn_step_count_reads(step, -1);
    step->desc = desc;
    step->operands = operands;
    rn_step_count_reads(step, +1);
    return RN_OK;
}
