/* Producer-consumer fusion. Each elementwise step inlines the elementwise steps that feed it, and
 * then becomes, if it can, the epilogue of the kernel that feeds it. So relu(x @ w + b) ends as one
 * kernel, which applies the bias and the relu before it stores. An elementwise step that is still
 * left then becomes, if it can, the prologue of the kernel that reads it: the sum in
 * layer_norm(x + y) is made as the row is loaded.
 *
 * ops/fusion.h joins the code, this pass decides where that pays, and a device may refuse. */
#include "ops/quantization.h"
#include "runtime/compiler/passes/fold.h"
#include "runtime/compiler/passes/fused_step.h"
#include "runtime/compiler/passes/passes.h"
#include "runtime/compiler/passes/rewrite/rewrite.h"

/* Makes `step` run the fused kernel, unless its device refuses that. `producer` is the step that it
 * inlined, or NULL. */
static rn_status replace(rn_ir *ir, rn_step *step, rn_step *producer, const rn_fusion *fusion,
                         bool *out_done) {
    rn_device *device = ir->devices->items[step->device];
    const char *reason;
    *out_done = device->vtable->supports(device, &fusion->desc, &reason);
    if (!*out_done)
        return RN_OK;
    rn_buffer *outputs[RN_MAX_OUTPUTS];
    for (int i = 0; i < step->desc.output_count; i++)
        outputs[i] = step->operands[step->desc.input_count + i];
    /* An output more than the step had is the producer's, which the step now writes. */
    bool takes_over = producer && fusion->desc.output_count > step->desc.output_count;
    if (takes_over) {
        outputs[step->desc.output_count] = rn_step_output(producer);
        rn_step_output(producer)->producer = step;
    }
    RN_TRY(rn_step_take_fusion(ir, step, producer, fusion, outputs));
    if (producer && rn_kernel_can_fault(&producer->desc))
        step->blame = producer->blame;
    if (producer && (takes_over || !rn_step_output(producer)->readers)) {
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
        if (!rn_buffer_may_be_inspected(ir, input) || input->operand.count != 1)
            continue;
        RN_TRY(rn_buffer_evaluate(ir, input));
        scalars[i] = rn_buffer_data(input);
    }
    rn_fusee kernel = rn_step_fusee(map);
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

/* A move or a fill costs nothing to repeat. */
static bool is_free(const rn_step *map) {
    return map->desc.code_length == 2;
}

/* A rule gives whether it has fused the producer of an input into `out`. `at` points to the step
 * that reads it, in the list of steps. */
typedef bool fusion_rule(rn_step *const *at, int input, rn_fusion *out);

static bool inline_map(rn_step *const *at, int input, rn_fusion *out) {
    const rn_step *map = *at;
    const rn_buffer *between = map->operands[input];
    const rn_step *producer = between->producer;
    bool repeats_work =
        between->readers > 1 || rn_shape_count(&map->desc.map) > between->operand.count;
    /* A division by zero is an error even in an element that nothing reads. */
    bool hides_fault = !reads_all(map, input) && rn_kernel_can_fault(&producer->desc);
    if (producer->desc.family != RN_MAP || (repeats_work && !is_free(producer)) || hides_fault)
        return false;
    rn_fusee first = rn_step_fusee(producer);
    rn_fusee second = rn_step_fusee(map);
    return rn_fuse_maps(&first, &second, input, out);
}

static bool become_epilogue(rn_step *const *at, int input, rn_fusion *out) {
    const rn_step *map = *at;
    if (map->desc.family != RN_MAP)
        return false; /* it has become one already */
    const rn_buffer *between = map->operands[input];
    if (!rn_family_takes_epilogue(between->producer->desc.family) || between->readers > 1)
        return false;
    rn_fusee first = rn_step_fusee(between->producer);
    rn_fusee second = rn_step_fusee(map);
    return rn_fuse_epilogue(&first, &second, input, out);
}

/* Whether the step could be the one to write that input, as nothing else needs it sooner. The
 * search is bounded, so that the pass stays linear. */
static bool reads_first(rn_step *const *at, int input) {
    enum { MAX_DISTANCE = 256 };
    const rn_buffer *buffer = (*at)->operands[input];
    for (int i = 0; i < (*at)->desc.input_count; i++)
        if (i != input && (*at)->operands[i] == buffer)
            return false;
    for (int back = 1; at[-back] != buffer->producer; back++)
        if (back == MAX_DISTANCE ||
            (at[-back]->live && rn_step_find_input(at[-back], buffer->number)))
            return false;
    return true;
}

/* A map with other readers is still stored, by the kernel that takes it in. */
static bool take_as_prologue(rn_step *const *at, int input, rn_fusion *out) {
    const rn_buffer *between = (*at)->operands[input];
    const rn_step *producer = between->producer;
    bool keeps = between->readers > 1 && !is_free(producer);
    if (producer->desc.family != RN_MAP || (keeps && !reads_first(at, input)))
        return false;
    rn_fusee first = rn_step_fusee(producer);
    rn_fusee second = rn_step_fusee(*at);
    return rn_fuse_prologue(&first, &second, input, keeps, out);
}

/* A fault must still name its own op, so two steps that can each have one stay apart. */
static bool may_fuse(const rn_step *step, const rn_step *producer) {
    return rn_step_is_live_kernel(producer) && producer->device == step->device &&
           producer->desc.output_count == 1 &&
           !(rn_kernel_can_fault(&producer->desc) && rn_kernel_can_fault(&step->desc));
}

/* Each fusion gives the step new inputs, so the search then starts again. */
static rn_status apply_rule(rn_ir *ir, rn_step *const *at, fusion_rule *rule) {
    rn_step *step = *at;
    int input = 0;
    while (input < step->desc.input_count) {
        rn_step *producer = step->operands[input]->producer;
        rn_fusion fusion;
        bool done = false;
        if (may_fuse(step, producer) && rule(at, input, &fusion))
            RN_TRY(replace(ir, step, producer, &fusion, &done));
        input = done ? 0 : input + 1;
    }
    return RN_OK;
}

rn_status rn_fuse_kernels(rn_ir *ir) {
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *const *at = &ir->steps.items[i];
        if (!rn_step_is_live_kernel(*at) || (*at)->desc.family != RN_MAP)
            continue;
        /* Dequantising is left to the map that reads it, so that what is stored is the bytes. */
        bool widens = rn_kernel_converts(&(*at)->desc, RN_DEQUANTIZE);
        RN_TRY(inline_scalars(ir, *at));
        RN_TRY(apply_rule(ir, at, inline_map));
        if (!widens)
            RN_TRY(apply_rule(ir, at, become_epilogue));
    }
    /* Prologues come second, as an epilogue runs once for each element, and they may run often. */
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *const *at = &ir->steps.items[i];
        if (rn_step_is_live_kernel(*at) && rn_family_takes_prologue((*at)->desc.family))
            RN_TRY(apply_rule(ir, at, take_as_prologue));
    }
    RN_TRY(rn_find_sparse_updates(ir));
    /* Path compression: each dead step points straight at the step that does its work. */
    for (size_t i = ir->steps.count; i-- > 0;) {
        rn_step **into = &ir->steps.items[i]->fused_into;
        if (*into && (*into)->fused_into)
            *into = (*into)->fused_into;
    }
    return RN_OK;
}
