/* Producer-consumer fusion. Each elementwise step inlines the elementwise steps that feed it, and
 * then becomes, if it can, the epilogue of the matmul or convolution that feeds it. So
 * relu(x @ w + b) ends as one kernel, which applies the bias and the relu before it stores.
 * ops/fusion.h joins the code; this pass decides where that pays. */
#include "ops/fusion.h"
#include "runtime/compiler/passes/fold.h"
#include "runtime/compiler/passes/passes.h"

static rn_fusee fusee_of(const rn_step *step) {
    rn_fusee fusee = {.desc = &step->desc};
    for (int i = 0; i < step->desc.input_count; i++)
        fusee.ids[i] = step->operands[i]->number;
    return fusee;
}

static rn_buffer *find_input(const rn_step *step, int number) {
    for (int i = 0; step && i < step->desc.input_count; i++)
        if (step->operands[i]->number == number)
            return step->operands[i];
    return NULL;
}

/* Makes `step` run the fused kernel, unless its device refuses that. `producer` is the step that it
 * inlined, or NULL. */
static rn_status replace(rn_ir *ir, rn_step *step, rn_step *producer, const rn_fusion *fusion,
                         bool *out_done) {
    rn_device *device = ir->devices->items[step->device];
    rn_kernel_desc desc = fusion->desc;
    const char *reason;
    *out_done = device->vtable->supports(device, &desc, &reason);
    if (!*out_done)
        return RN_OK;
    rn_buffer **operands = RN_NEW(&ir->arena, rn_buffer *, desc.input_count + desc.output_count);
    if (!operands)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_kernel_keep(&desc, &ir->arena));
    for (int i = 0; i < desc.input_count; i++) {
        operands[i] = find_input(step, fusion->ids[i]);
        if (!operands[i])
            operands[i] = find_input(producer, fusion->ids[i]);
    }
    for (int i = 0; i < desc.output_count; i++)
        operands[desc.input_count + i] = step->operands[step->desc.input_count + i];
    rn_step_count_reads(step, -1);
    step->desc = desc;
    step->operands = operands;
    rn_step_count_reads(step, +1);
    if (producer && rn_kernel_can_fault(&producer->desc))
        step->blame = producer->blame;
    if (producer && !rn_step_output(producer)->readers) {
        rn_step_count_reads(producer, -1);
        producer->live = false;
        producer->fused_into = step;
    }
    return RN_OK;
}

/* Turns scalar constants into code, and reads each input once. */
static rn_status inline_scalars(rn_ir *ir, rn_step *map) {
    const void *scalars[RN_MAX_MAP_INPUTS] = {0};
    for (int i = 0; i < map->desc.input_count; i++) {
        rn_buffer *input = map->operands[i];
        if (!input->is_constant || input->operand.count != 1)
            continue;
        RN_TRY(rn_buffer_evaluate(ir, input));
        scalars[i] = rn_buffer_data(input);
    }
    rn_fusee kernel = fusee_of(map);
    rn_fusion fusion;
    bool done;
    if (!rn_fuse_scalars(&kernel, scalars, &fusion) ||
        fusion.desc.input_count == map->desc.input_count)
        return RN_OK;
    return replace(ir, map, NULL, &fusion, &done);
}

/* Whether a map reads every element of an input. */
static bool reads_all(const rn_step *map, int input) {
    const rn_shape *shape = &map->desc.map;
    int64_t distinct = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (map->desc.views[input].strides[axis])
            distinct *= shape->dims[axis];
    return distinct == map->operands[input]->operand.count;
}

/* A rule gives whether it has fused the producer of the map's input into `out`. */
typedef bool fusion_rule(const rn_step *map, int input, rn_fusion *out);

static bool inline_map(const rn_step *map, int input, rn_fusion *out) {
    const rn_buffer *between = map->operands[input];
    const rn_step *producer = between->producer;
    bool is_free = producer->desc.code_length == 2; /* a move or a fill */
    bool repeats_work =
        between->readers > 1 || rn_shape_count(&map->desc.map) > between->operand.count;
    /* A division by zero is an error even in an element that nothing reads. */
    bool hides_fault = !reads_all(map, input) && rn_kernel_can_fault(&producer->desc);
    if (producer->desc.family != RN_MAP || (repeats_work && !is_free) || hides_fault)
        return false;
    rn_fusee first = fusee_of(producer);
    rn_fusee second = fusee_of(map);
    return rn_fuse_maps(&first, &second, input, out);
}

static bool become_epilogue(const rn_step *map, int input, rn_fusion *out) {
    const rn_buffer *between = map->operands[input];
    rn_family family = between->producer->desc.family;
    if ((family != RN_MATMUL && family != RN_CONV) || between->readers > 1)
        return false;
    rn_fusee first = fusee_of(between->producer);
    rn_fusee second = fusee_of(map);
    return rn_fuse_epilogue(&first, &second, input, out);
}

/* A fault must still name its own op, so two steps that can each have one stay apart. */
static bool may_fuse(const rn_step *map, const rn_step *producer) {
    return rn_step_is_live_kernel(producer) && producer->device == map->device &&
           producer->desc.output_count == 1 &&
           !(rn_kernel_can_fault(&producer->desc) && rn_kernel_can_fault(&map->desc));
}

/* Each fusion gives the map new inputs, so the search then starts again. */
static rn_status apply_rule(rn_ir *ir, rn_step *map, fusion_rule *rule) {
    int input = 0;
    while (map->desc.family == RN_MAP && input < map->desc.input_count) {
        rn_step *producer = map->operands[input]->producer;
        rn_fusion fusion;
        bool done = false;
        if (may_fuse(map, producer) && rule(map, input, &fusion))
            RN_TRY(replace(ir, map, producer, &fusion, &done));
        input = done ? 0 : input + 1;
    }
    return RN_OK;
}

rn_status rn_fuse_kernels(rn_ir *ir) {
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *step = ir->steps.items[i];
        if (!rn_step_is_live_kernel(step) || step->desc.family != RN_MAP)
            continue;
        RN_TRY(inline_scalars(ir, step));
        RN_TRY(apply_rule(ir, step, inline_map));
        RN_TRY(apply_rule(ir, step, become_epilogue));
    }
    /* Path compression: each dead step points straight at the step that does its work. */
    for (size_t i = ir->steps.count; i-- > 0;) {
        rn_step **into = &ir->steps.items[i]->fused_into;
        if (*into && (*into)->fused_into)
            *into = (*into)->fused_into;
    }
    return RN_OK;
}
