/* Constant folding, and the lazy evaluation behind it. The pass only marks which buffers are
 * constants. One is evaluated when a shape or a kernel needs its data, and not at all if an earlier
 * plan has left it, or its prepacked form, in the constant pool. */
#include "runtime/compiler/passes/fold.h"

#include <string.h>

#include "ops/reference.h"
#include "runtime/compiler/passes/passes.h"

enum {
    /* A constant that is this many times the size of what is folded from it is kept as a table. */
    TABLE_PARTS = 4,
    /* Up to this size, equal constants of the graph are found to be equal. */
    MAX_COMPARED_CONSTANT = 256,
    /* On meta devices, no larger constant is read just to choose a better kernel. */
    MAX_META_CONSTANT = 16 << 20
};

/* ---- Constants as they are given ---- */

rn_status rn_buffer_enter_pool(rn_ir *ir, rn_buffer *buffer) {
    if (buffer->fold.pooled)
        return RN_OK;
    RN_TRY(RN_PUSH(ir->pooled, buffer));
    return rn_constant_pool_acquire(&ir->resources->constants, buffer->id, rn_buffer_bytes(buffer),
                                    &buffer->fold.pooled);
}

static rn_device *real_cpu(const rn_ir *ir) {
    return rn_context_real(ir->context)->devices->items[RN_CPU];
}

static rn_status copy_into_pool(rn_ir *ir, rn_pooled_constant *pooled, const void *data) {
    size_t bytes = (size_t)pooled->constant.bytes;
    RN_TRY(rn_allocation_reserve(&pooled->own, real_cpu(ir), bytes));
    pooled->constant.data = memcpy(pooled->own.memory, data, bytes);
    return RN_OK;
}

/* Weights that lie in the bytes of a model's file may be misaligned, and are then copied. */
static rn_status take_from_graph(rn_ir *ir, const rn_buffer *buffer) {
    const rn_node *node = buffer->fold.given;
    rn_pooled_constant *pooled = buffer->fold.pooled;
    const void *data = node->results->value.data;
    if (node->deferred) {
        RN_TRY(rn_blob_pin(node->deferred, &data));
        pooled->pinned = node->deferred;
    }
    if ((uintptr_t)data % rn_dtype_size(buffer->operand.dtype))
        return copy_into_pool(ir, pooled, data);
    pooled->constant.data = data;
    return RN_OK;
}

rn_status rn_buffer_create_constant(rn_ir *ir, rn_operand operand, const void *data,
                                    const rn_node *node, rn_buffer **out) {
    rn_buffer *buffer = *out = rn_buffer_create(ir, operand);
    if (!buffer)
        return RN_OUT_OF_MEMORY;
    buffer->fold.is_static = buffer->fold.is_foldable = buffer->is_constant = true;
    buffer->fold.given = node;
    size_t bytes = (size_t)rn_buffer_bytes(buffer);
    buffer->fold.is_vast = bytes > MAX_META_CONSTANT;
    if (node && bytes > MAX_COMPARED_CONSTANT) {
        buffer->id = rn_buffer_id(RN_ID_NODE, node->id);
        return RN_OK;
    }
    buffer->id = rn_buffer_id(RN_ID_CONTENTS, operand.dtype);
    rn_fingerprint_add(&buffer->id, data, bytes);
    if (!bytes)
        return RN_OK;
    RN_TRY(rn_buffer_enter_pool(ir, buffer));
    if (rn_buffer_data(buffer))
        return RN_OK;
    return node ? take_from_graph(ir, buffer) : copy_into_pool(ir, buffer->fold.pooled, data);
}

/* ---- Deciding what folds ---- */

void rn_step_mark_static(rn_step *step) {
    bool is_static = true;
    bool is_vast = false;
    for (int i = 0; i < step->desc.input_count; i++) {
        is_static &= step->operands[i]->fold.is_static;
        is_vast |= step->operands[i]->fold.is_vast;
    }
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++) {
        step->operands[i]->fold.is_static = is_static;
        step->operands[i]->fold.is_vast =
            is_vast || rn_buffer_bytes(step->operands[i]) > MAX_META_CONSTANT;
    }
}

void rn_step_decide_folding(const rn_ir *ir, rn_step *step) {
    const rn_kernel_desc *desc = &step->desc;
    /* Whoever pins a product of constants to a GPU wants to see it run there. */
    bool is_pinned_product = (desc->family == RN_MATMUL || desc->family == RN_CONV) &&
                             !strcmp(step->blame->request->spec.type, "GPU");
    bool is_foldable =
        ir->options->constant_folding && !is_pinned_product && rn_step_output(step)->fold.is_static;
    uint64_t read = 0;
    uint64_t written = 0;
    for (int i = 0; i < desc->input_count; i++) {
        is_foldable &= step->operands[i]->fold.is_foldable;
        read += rn_buffer_bytes(step->operands[i]);
    }
    for (int i = desc->input_count; i < rn_step_operand_count(step); i++)
        written += rn_buffer_bytes(step->operands[i]);
    is_foldable &= rn_is_worth_folding(read, written);
    /* A broadcast stays a step, since it costs nothing once it is fused with its reader. */
    bool is_broadcast = rn_kernel_is_move(desc) && written > read;
    for (int i = desc->input_count; i < rn_step_operand_count(step); i++) {
        step->operands[i]->fold.is_foldable = is_foldable;
        step->operands[i]->is_constant = is_foldable && !is_broadcast;
    }
}

rn_status rn_fold_constants(rn_ir *ir) {
    for (size_t i = 0; i < ir->steps.count; i++) {
        rn_step *step = ir->steps.items[i];
        if (step->kind != RN_STEP_KERNEL)
            continue;
        rn_step_decide_folding(ir, step);
        if (!rn_step_output(step)->is_constant)
            continue;
        step->live = false;
        rn_step_count_reads(step, -1);
    }
    return RN_OK;
}

/* ---- Evaluating ---- */

/* What it takes to run one step at compile time. */
typedef struct evaluation {
    rn_kernel *kernel;
    rn_allocation scratch, outputs[RN_MAX_OUTPUTS];
} evaluation;

/* These few integers go to the reference kernels, which need no preparing and give the same. */
static bool is_shape_arithmetic(const rn_kernel_desc *desc) {
    for (int i = 0; i < desc->input_count + desc->output_count; i++)
        if (desc->operands[i].count > RN_MAX_RANK ||
            rn_dtype_in(desc->operands[i].dtype, RN_FLOATS))
            return false;
    return true;
}

static rn_status launch(rn_ir *ir, const rn_kernel_desc *desc, void *const *operands,
                        evaluation *e) {
    if (is_shape_arithmetic(desc))
        return rn_reference_run(desc, operands);
    rn_context *context = rn_context_real(ir->context);
    rn_device *cpu = real_cpu(ir);
    rn_constant **nothing_to_pack = RN_NEW(&ir->arena, rn_constant *, desc->input_count);
    if (!nothing_to_pack)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_context_reserve(context, RN_CPU, 0));
    RN_TRY(cpu->vtable->prepare(cpu, desc, nothing_to_pack, &e->kernel));
    RN_TRY(rn_allocation_reserve(&e->scratch, cpu, e->kernel->scratch_bytes));
    return e->kernel->launch(e->kernel, context->streams[RN_CPU], operands, e->scratch.memory);
}

static rn_status evaluate(rn_ir *ir, const rn_step *step, evaluation *e) {
    rn_device *cpu = real_cpu(ir);
    const rn_kernel_desc *desc = &step->desc;
    void **operands = RN_NEW(&ir->arena, void *, rn_step_operand_count(step));
    if (!operands)
        return RN_OUT_OF_MEMORY;
    rn_buffer *const *outputs = step->operands + desc->input_count;
    for (int i = 0; i < desc->input_count; i++)
        operands[i] = (void *)step->operands[i]->fold.pooled->constant.data;
    for (int i = 0; i < desc->output_count; i++) {
        RN_TRY(rn_allocation_reserve(&e->outputs[i], cpu, rn_buffer_bytes(outputs[i])));
        operands[desc->input_count + i] = e->outputs[i].memory;
    }
    RN_TRY(launch(ir, desc, operands, e));
    for (int i = 0; i < desc->output_count; i++) {
        RN_TRY(rn_buffer_enter_pool(ir, outputs[i]));
        if (rn_buffer_data(outputs[i]))
            continue;
        outputs[i]->fold.pooled->constant.data = e->outputs[i].memory;
        outputs[i]->fold.pooled->own = e->outputs[i];
        e->outputs[i] = (rn_allocation){0};
    }
    return RN_OK;
}

void rn_count_pending_uses(rn_ir *ir) {
    for (size_t i = 0; i < ir->schedule.count; i++)
        for (int j = 0; j < ir->schedule.items[i]->desc.input_count; j++)
            ir->schedule.items[i]->operands[j]->fold.pending_reads++;
    for (size_t i = ir->steps.count; i-- > 0;) {
        const rn_step *step = ir->steps.items[i];
        bool folds = false;
        for (int j = step->desc.input_count; j < rn_step_operand_count(step); j++) {
            const rn_buffer *output = step->operands[j];
            bool is_wanted =
                output->fold.pending_folds || (output->fold.pending_reads && output->is_constant);
            folds |= is_wanted && !rn_buffer_data(output);
        }
        for (int j = 0; j < step->desc.input_count; j++)
            step->operands[j]->fold.pending_folds += folds;
    }
}

/* Frees the data of a constant that has no use left, so that a long chain of folds needs memory for
 * only two of its values. What could not be evaluated again is kept. This is not called before
 * rn_count_pending_uses, while lowered values may still point at the data. */
static void release_if_unused(rn_ir *ir, rn_buffer *buffer) {
    if (buffer->fold.pending_folds || buffer->fold.pending_reads || !buffer->fold.pooled ||
        buffer->fold.is_table || !(buffer->producer || buffer->fold.given))
        return;
    rn_constant_pool_release(&ir->resources->constants, buffer->fold.pooled, true);
    buffer->fold.pooled = NULL;
}

void rn_buffer_finish_read(rn_ir *ir, rn_buffer *buffer) {
    buffer->fold.pending_reads--;
    release_if_unused(ir, buffer);
}

static rn_status run_now(rn_ir *ir, const rn_step *step) {
    evaluation e = {0};
    rn_status status = evaluate(ir, step, &e);
    if (e.kernel)
        e.kernel->destroy(e.kernel);
    rn_allocation_release(&e.scratch);
    for (int i = 0; i < RN_MAX_OUTPUTS; i++)
        rn_allocation_release(&e.outputs[i]);
    for (int i = 0; i < step->desc.input_count; i++) {
        rn_buffer *input = step->operands[i];
        input->fold.is_table |=
            input->fold.given &&
            input->operand.count > TABLE_PARTS * rn_step_output(step)->operand.count;
        if (input->fold.pending_folds && !--input->fold.pending_folds)
            release_if_unused(ir, input);
    }
    return rn_blame_node(status, step->blame);
}

typedef RN_LIST(rn_buffer *) buffer_stack;

/* Depth first, on a stack of its own, since a chain may be as long as the graph. */
static rn_status evaluate_stack(rn_ir *ir, buffer_stack *stack) {
    while (stack->count) {
        rn_buffer *top = stack->items[stack->count - 1];
        RN_TRY(rn_buffer_enter_pool(ir, top));
        if (!rn_buffer_data(top) && top->fold.given)
            RN_TRY(take_from_graph(ir, top));
        if (rn_buffer_data(top)) {
            stack->count--;
            continue;
        }
        const rn_step *step = top->producer;
        bool is_ready = true;
        for (int i = 0; i < step->desc.input_count; i++) {
            if (rn_buffer_data(step->operands[i]))
                continue;
            is_ready = false;
            RN_TRY(RN_PUSH(*stack, step->operands[i]));
        }
        if (is_ready)
            RN_TRY(run_now(ir, step));
    }
    return RN_OK;
}

rn_status rn_buffer_evaluate(rn_ir *ir, rn_buffer *buffer) {
    if (rn_buffer_data(buffer))
        return RN_OK;
    buffer_stack stack = {0};
    rn_status status = RN_PUSH(stack, buffer);
    if (!status)
        status = evaluate_stack(ir, &stack);
    rn_free(stack.items);
    return status;
}
