/* Multi-output fusion. `fuse` cannot inline a map whose result has other readers too, since that
 * would repeat its work. But the first of those readers can compute it, and store it for the rest:
 *
 *     c = elementwise(z, c0)                  h, c = elementwise(z, c0)
 *     h = elementwise(z, c)
 *
 * That saves a launch, which matters only on a GPU, and makes an LSTM's cell one kernel. */
#include <string.h>

#include "runtime/compiler/passes/fused_step.h"
#include "runtime/compiler/passes/passes.h"

static bool is_map(const rn_step *step) {
    return rn_step_is_live_kernel(step) && step->desc.family == RN_MAP &&
           !rn_kernel_is_move(&step->desc);
}

/* A fault must still name its own op, and what folding may evaluate must keep its own kernel. */
static bool may_absorb(const rn_step *map, int input) {
    const rn_buffer *between = map->operands[input];
    const rn_step *producer = between->producer;
    return is_map(producer) && !between->fold.is_foldable && producer->device == map->device &&
           producer->desc.output_count == 1 && !rn_kernel_can_fault(&producer->desc) &&
           map->desc.output_count < RN_MAX_OUTPUTS && map->desc.code_length < RN_MAX_CODE &&
           rn_step_reads_in_order(map, input);
}

/* Has the map also store what it loads from that input, and then inlines the input's producer. */
static bool join(const rn_step *map, int input, rn_fusion *out) {
    rn_kernel_desc desc = map->desc;
    rn_instr code[RN_MAX_CODE];
    rn_operand operands[RN_MAX_MAP_INPUTS + RN_MAX_OUTPUTS];
    desc.code = memcpy(code, desc.code, (size_t)desc.code_length * sizeof *code);
    desc.operands =
        memcpy(operands, desc.operands, (size_t)rn_step_operand_count(map) * sizeof *operands);
    int load = 0;
    while (load < desc.code_length && (code[load].opcode != RN_EW_LOAD || code[load].slot != input))
        load++;
    if (load == desc.code_length)
        return false;
    code[desc.code_length++] = (rn_instr){.opcode = RN_EW_STORE,
                                          .dtype = code[load].dtype,
                                          .args = {(uint8_t)load},
                                          .slot = (uint8_t)desc.output_count};
    operands[desc.input_count + desc.output_count++] = operands[input];
    rn_fusee producer = rn_step_fusee(map->operands[input]->producer);
    rn_fusee consumer = rn_step_fusee(map);
    consumer.desc = &desc;
    if (!rn_fuse_maps(&producer, &consumer, input, out))
        return false;
    for (int i = 0; i < out->desc.input_count; i++)
        if (out->ids[i] == map->operands[input]->number)
            return false; /* it also reads other elements of it, which are not yet written */
    return true;
}

static rn_status absorb(rn_ir *ir, rn_step *map, int input, const rn_fusion *fusion) {
    rn_buffer *between = map->operands[input];
    rn_step *producer = between->producer;
    rn_buffer *outputs[RN_MAX_OUTPUTS];
    for (int i = 0; i < map->desc.output_count; i++)
        outputs[i] = map->operands[map->desc.input_count + i];
    outputs[map->desc.output_count] = between;
    RN_TRY(rn_step_take_fusion(ir, map, producer, fusion, outputs));
    rn_step_count_reads(producer, -1);
    producer->live = false;
    producer->fused_into = between->producer = map;
    return RN_OK;
}

/* `is_read` says which buffers an earlier step reads. Those must be written where they are. */
static rn_status absorb_producers(rn_ir *ir, rn_step *map, const bool *is_read) {
    rn_device *device = ir->devices->items[map->device];
    int input = 0;
    while (input < map->desc.input_count) {
        rn_fusion fusion;
        const char *reason;
        bool joins = !is_read[map->operands[input]->number] && may_absorb(map, input) &&
                     join(map, input, &fusion) &&
                     device->vtable->supports(device, &fusion.desc, &reason);
        if (joins)
            RN_TRY(absorb(ir, map, input, &fusion));
        input = joins ? 0 : input + 1;
    }
    return RN_OK;
}

rn_status rn_fuse_outputs(rn_ir *ir) {
    bool *is_read = RN_NEW(&ir->arena, bool, ir->buffer_count);
    if (!is_read)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *step = ir->steps.items[i];
        if (step->device != RN_CPU && is_map(step))
            RN_TRY(absorb_producers(ir, step, is_read));
        for (int j = 0; step->live && j < step->desc.input_count; j++)
            is_read[step->operands[j]->number] = true;
    }
    return RN_OK;
}
