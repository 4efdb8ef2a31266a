/* Preparing: each device turns its descriptors into kernels that are ready to launch. That is where
 * it compiles code, chooses algorithms and prepacks weights. Constants are evaluated only as
 * kernels ask for them, and freed after the last, so a model needs little more than one copy of
 * them. */
#include "runtime/compiler/passes/fold.h"
#include "runtime/compiler/passes/passes.h"

/* A constant, while a step that reads it is being prepared. */
typedef struct lazy_constant {
    rn_ir *ir;
    rn_buffer *buffer;
    int device;
} lazy_constant;

static rn_status evaluate_constant(void *context) {
    const lazy_constant *lazy = context;
    return rn_buffer_evaluate(lazy->ir, lazy->buffer);
}

static rn_status upload_constant(void *context, const rn_constant *constant, void *memory) {
    const lazy_constant *lazy = context;
    return rn_context_copy(lazy->ir->context, lazy->device, memory, RN_CPU, constant->data,
                           (size_t)constant->bytes);
}

static rn_status make_lazy_constant(rn_ir *ir, const rn_step *step, int input, rn_constant **out) {
    rn_buffer *buffer = step->operands[input];
    lazy_constant *lazy = RN_NEW(&ir->arena, lazy_constant, 1);
    if (!lazy)
        return RN_OUT_OF_MEMORY;
    *lazy = (lazy_constant){ir, buffer, step->device};
    RN_TRY(rn_buffer_enter_pool(ir, buffer));
    *out = &buffer->fold.pooled->constant;
    (*out)->evaluate = evaluate_constant;
    (*out)->context = lazy;
    (*out)->meta = rn_device_set_is_meta(ir->devices) ? ir->devices->items[step->device] : NULL;
    return RN_OK;
}

static rn_status retain_constant(rn_plan *plan, const rn_buffer *buffer, bool keeps_data) {
    rn_pooled_constant *pooled = buffer->fold.pooled;
    RN_TRY(
        RN_PUSH(plan->constants, (rn_plan_constant){pooled, keeps_data, rn_buffer_label(buffer)}));
    rn_constant_pool_retain(pooled, keeps_data);
    return RN_OK;
}

/* The plan keeps just the form that the step reads: the kernel's own prepacked one, the data on the
 * host, or an upload of it. */
static rn_status bind_constant(rn_ir *ir, rn_step *step, int input) {
    rn_buffer *buffer = step->operands[input];
    rn_constant *constant = &buffer->fold.pooled->constant;
    bool is_prepacked = step->kernel && input < 32 && step->kernel->absorbed_inputs >> input & 1;
    bool is_read_on_host = !is_prepacked && (!step->kernel || step->device == RN_CPU);
    RN_TRY(retain_constant(ir->plan, buffer, is_read_on_host));
    if (is_prepacked)
        return RN_OK;
    if (is_read_on_host) {
        RN_TRY(constant->meta ? RN_OK : rn_buffer_evaluate(ir, buffer));
        step->constant_addresses[input] = (void *)constant->data;
        return RN_OK;
    }
    const rn_fingerprint plain_layout = {0};
    rn_status status = rn_constant_derive(constant, ir->devices->items[step->device], plain_layout,
                                          constant->bytes, upload_constant, constant->context,
                                          &step->constant_addresses[input]);
    return rn_blame_node(rn_ir_check_memory(ir, step->device, status), step->blame);
}

rn_status rn_step_keep_desc(rn_ir *ir, rn_step *step) {
    rn_kernel_desc *desc = rn_arena_copy(&ir->plan->arena, &step->desc, 1, sizeof *desc);
    step->prepared_desc = desc;
    return desc ? rn_kernel_keep(desc, &ir->plan->arena) : RN_OUT_OF_MEMORY;
}

rn_status rn_plan_own_kernel(rn_plan *plan, rn_kernel *kernel) {
    rn_status status = RN_PUSH(plan->kernels, kernel);
    if (status)
        kernel->destroy(kernel);
    return status;
}

static rn_status prepare_kernel(rn_ir *ir, rn_step *step, rn_constant *const *constants) {
    rn_device *device = ir->devices->items[step->device];
    if (step->kind == RN_STEP_GROUP) {
        RN_TRY(rn_group_step_prepare(ir, step, constants));
    } else {
        RN_TRY(rn_step_keep_desc(ir, step));
        RN_TRY(device->vtable->prepare(device, step->prepared_desc, constants, &step->kernel));
    }
    return rn_plan_own_kernel(ir->plan, step->kernel);
}

static rn_status prepare_step(rn_ir *ir, rn_step *step) {
    int input_count = step->desc.input_count;
    rn_constant **constants = RN_NEW(&ir->plan->arena, rn_constant *, input_count);
    step->constant_addresses = RN_NEW(&ir->arena, void *, input_count);
    if (!constants || !step->constant_addresses)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < input_count; i++)
        if (step->operands[i]->is_constant)
            RN_TRY(make_lazy_constant(ir, step, i, &constants[i]));
    if (step->kind == RN_STEP_KERNEL || step->kind == RN_STEP_GROUP) {
        rn_status status =
            rn_ir_check_memory(ir, step->device, prepare_kernel(ir, step, constants));
        RN_TRY(rn_blame_node(status, step->blame));
    }
    for (int i = 0; i < input_count; i++)
        if (constants[i])
            RN_TRY(bind_constant(ir, step, i));
    for (int i = 0; i < input_count; i++)
        if (constants[i])
            rn_buffer_finish_read(ir, step->operands[i]);
    return RN_OK;
}

/* Preparing a kernel takes time, and one with windows takes memory, in proportion to its operands.
 * So one that could never fit is refused first. Asking for its memory gives the usual message. */
static rn_status check_room_for_operands(const rn_ir *ir, const rn_step *step) {
    rn_context *real = rn_context_real(ir->context);
    bool is_meta = real != ir->context;
    if (is_meta && !rn_family_has_windows(step->desc.family))
        return RN_OK;
    uint64_t limit = real->devices->items[RN_CPU]->memory_limit;
    for (int i = 0; i < rn_step_operand_count(step); i++) {
        const rn_buffer *buffer = step->operands[i];
        uint64_t bytes = rn_buffer_bytes(buffer);
        bool is_on_host = buffer->device == RN_CPU && rn_buffer_is_in_arena(buffer);
        if ((is_on_host && bytes > limit) || (!is_meta && bytes > PTRDIFF_MAX))
            return rn_context_reserve(real, RN_CPU, bytes);
    }
    return RN_OK;
}

static rn_status precompile(rn_ir *ir, int index) {
    rn_device *device = ir->devices->items[index];
    if (!device->vtable->precompile)
        return RN_OK;
    const rn_kernel_desc **descs = RN_NEW(&ir->arena, const rn_kernel_desc *, ir->schedule.count);
    if (!descs)
        return RN_OUT_OF_MEMORY;
    size_t count = 0;
    for (size_t i = 0; i < ir->schedule.count; i++) {
        const rn_step *step = ir->schedule.items[i];
        if (step->kind == RN_STEP_KERNEL && step->device == index)
            descs[count++] = &step->desc;
    }
    device->vtable->precompile(device, descs, count);
    return RN_OK;
}

rn_status rn_prepare_kernels(rn_ir *ir) {
    for (size_t i = 0; i < ir->schedule.count; i++)
        RN_TRY(check_room_for_operands(ir, ir->schedule.items[i]));
    for (int i = 0; i < ir->devices->count; i++)
        RN_TRY(precompile(ir, i));
    rn_count_pending_uses(ir);
    for (size_t i = 0; i < ir->schedule.count; i++)
        RN_TRY(prepare_step(ir, ir->schedule.items[i]));
    for (size_t i = 0; i < ir->pooled.count; i++)
        if (ir->pooled.items[i]->fold.is_table)
            RN_TRY(retain_constant(ir->plan, ir->pooled.items[i], true));
    ir->stage = RN_IR_PREPARED;
    return RN_OK;
}
