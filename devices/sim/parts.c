/* Runs a fused kernel that the CPU does not take as up to three that it does: the prologue as a
 * map, the core, and the epilogue as a map. What passes between them lies in the scratch. */
#include "devices/sim/sim.h"
#include "ops/view.h"

enum { MAX_OPERANDS = RN_MAX_MAP_INPUTS + RN_MAX_OUTPUTS, MAX_PARTS = 3 };

/* A part's operand is one of the whole kernel's, or one of these two. */
enum { CORE_INPUT = MAX_OPERANDS, CORE_RESULT, SOURCES };

typedef struct part {
    rn_kernel_desc desc;
    rn_operand operands[MAX_OPERANDS];
    rn_view views[RN_MAX_MAP_INPUTS];
    int sources[MAX_OPERANDS];
    rn_kernel *kernel;
} part;

typedef struct split_kernel {
    rn_kernel base;
    const rn_kernel_desc *whole;
    part parts[MAX_PARTS];
    int part_count;
    size_t result_offset, scratch_offset; /* the core's input is at the scratch's start */
} split_kernel;

static part *add_part(split_kernel *split, rn_kernel_desc desc) {
    part *p = &split->parts[split->part_count++];
    p->desc = desc;
    p->desc.operands = p->operands;
    p->desc.views = p->views;
    for (int i = 0; i < desc.input_count; i++)
        p->sources[i] = i;
    return p;
}

/* The map has all of the inputs, so that its code keeps their numbers. */
static part *add_map(split_kernel *split, rn_code code, int output_count) {
    part *p = add_part(split, (rn_kernel_desc){.family = RN_MAP,
                                               .input_count = split->whole->input_count,
                                               .output_count = output_count,
                                               .code_length = code.length,
                                               .code = code.instrs,
                                               .map = code.shape});
    for (int i = 0; i < code.length; i++)
        if (code.instrs[i].opcode == RN_EW_LOAD)
            p->views[code.instrs[i].slot] = split->whole->views[code.instrs[i].slot];
    return p;
}

static void describe_parts(split_kernel *split) {
    const rn_kernel_desc *whole = split->whole;
    int output = whole->input_count;
    if (whole->prologue.length) {
        part *prologue = add_map(split, whole->prologue, whole->output_count);
        prologue->sources[output] = CORE_INPUT;
        prologue->sources[output + 1] = output + 1;
    }
    part *core = add_part(split, *whole);
    core->desc.input_count = rn_core_input_count(whole);
    core->desc.output_count = 1;
    core->desc.code_length = core->desc.prologue.length = core->desc.epilogue_shape.rank = 0;
    core->sources[0] = whole->prologue.length ? CORE_INPUT : 0;
    core->sources[core->desc.input_count] = whole->code_length ? CORE_RESULT : output;
    if (whole->code_length) {
        part *epilogue = add_map(split, rn_kernel_code(whole), 1);
        epilogue->views[0] = rn_view_dense(&epilogue->desc.map);
        epilogue->sources[0] = CORE_RESULT;
        epilogue->sources[output] = output;
    }
}

static rn_operand operand_of(const rn_kernel_desc *whole, int source) {
    if (source == CORE_INPUT)
        return rn_core_input(whole);
    return source == CORE_RESULT ? rn_core_result(whole) : whole->operands[source];
}

static rn_status launch(const rn_kernel *kernel, rn_stream *stream, void *const *operands,
                        void *scratch) {
    const split_kernel *split = (const split_kernel *)kernel;
    void *sources[SOURCES] = {
        [CORE_INPUT] = scratch, [CORE_RESULT] = (char *)scratch + split->result_offset};
    for (int i = 0; i < rn_kernel_operand_count(split->whole); i++)
        sources[i] = operands[i];
    for (const part *p = split->parts; p < split->parts + split->part_count; p++) {
        void *own[MAX_OPERANDS];
        for (int i = 0; i < rn_kernel_operand_count(&p->desc); i++)
            own[i] = sources[p->sources[i]];
        RN_TRY(p->kernel->launch(p->kernel, stream, own, (char *)scratch + split->scratch_offset));
    }
    return RN_OK;
}

static void destroy(rn_kernel *kernel) {
    split_kernel *split = (split_kernel *)kernel;
    for (int i = 0; i < split->part_count; i++)
        if (split->parts[i].kernel)
            split->parts[i].kernel->destroy(split->parts[i].kernel);
    rn_free(split);
}

static size_t aligned_bytes(const rn_device *cpu, rn_operand operand) {
    return rn_align_up((size_t)operand.count * rn_dtype_size(operand.dtype), cpu->alignment);
}

static rn_status prepare_parts(rn_device *cpu, split_kernel *split) {
    const rn_kernel_desc *whole = split->whole;
    rn_constant *const none[RN_MAX_MAP_INPUTS] = {0};
    split->result_offset = whole->prologue.length ? aligned_bytes(cpu, rn_core_input(whole)) : 0;
    split->scratch_offset = split->result_offset + aligned_bytes(cpu, rn_core_result(whole));
    describe_parts(split);
    for (part *p = split->parts; p < split->parts + split->part_count; p++) {
        for (int i = 0; i < rn_kernel_operand_count(&p->desc); i++)
            p->operands[i] = operand_of(whole, p->sources[i]);
        RN_TRY(cpu->vtable->prepare(cpu, &p->desc, none, &p->kernel));
        split->base.scratch_bytes =
            RN_MAX(split->base.scratch_bytes, split->scratch_offset + p->kernel->scratch_bytes);
    }
    return RN_OK;
}

rn_status rn_sim_prepare_in_parts(rn_device *cpu, const rn_kernel_desc *desc, rn_kernel **out) {
    split_kernel *split = rn_zalloc(sizeof *split);
    if (!split)
        return rn_out_of_memory();
    split->base = (rn_kernel){.launch = launch, .destroy = destroy};
    split->whole = desc;
    rn_status status = prepare_parts(cpu, split);
    if (status)
        destroy(&split->base);
    else
        *out = &split->base;
    return status;
}
