/* The two passes that apply rewrite rules to the IR, and the bookkeeping of a replacement. */
#include "runtime/compiler/passes/rewrite/rewrite.h"

#include <string.h>

#include "runtime/compiler/passes/passes.h"

const rn_step *rn_producer_nearby(const rn_rewriter *r, const rn_buffer *buffer, rn_family family) {
    const rn_step *producer = buffer->producer;
    bool is_nearby = rn_step_is_live_kernel(producer) && producer->device == r->step->device;
    return is_nearby && producer->desc.family == family ? producer : NULL;
}

const void *rn_known_elements(rn_rewriter *r, rn_buffer *buffer) {
    if (r->status || !rn_buffer_may_be_inspected(r->ir, buffer))
        return NULL;
    r->status = rn_buffer_evaluate(r->ir, buffer);
    return r->status ? NULL : rn_buffer_data(buffer);
}

bool rn_known_number(rn_rewriter *r, rn_buffer *buffer, double *out) {
    /* A broadcast is not folded. */
    while (!buffer->is_constant && buffer->fold.is_foldable &&
           rn_kernel_is_move(&buffer->producer->desc))
        buffer = buffer->producer->operands[0];
    const char *elements = rn_known_elements(r, buffer);
    rn_dtype dtype = buffer->operand.dtype;
    size_t size = rn_dtype_size(dtype);
    if (!elements || memcmp(elements, elements + size, (size_t)rn_buffer_bytes(buffer) - size) != 0)
        return false;
    *out = rn_scalar_cast(rn_scalar_load(dtype, elements, 0), dtype, RN_F64).f;
    return true;
}

rn_buffer *rn_add_kernel(rn_rewriter *r, const rn_kernel_desc *desc, rn_buffer *const *inputs,
                         rn_operand output) {
    rn_step *step = NULL;
    if (!r->status)
        r->status = rn_step_create_beside(r->ir, r->step, *desc, inputs, output, &step);
    if (r->status)
        return NULL;
    rn_step_mark_static(step);
    rn_step_decide_folding(r->ir, step);
    r->status = RN_PUSH(r->steps, step);
    return r->status ? NULL : rn_step_output(step);
}

rn_buffer *rn_add_move(rn_rewriter *r, rn_buffer *source, rn_shape shape, rn_view view) {
    if (r->status)
        return NULL;
    rn_dtype dtype = source->operand.dtype;
    rn_kernel_desc move = rn_move_kernel(dtype, shape, &view);
    return rn_add_kernel(r, &move, &source, (rn_operand){dtype, rn_shape_count(&shape)});
}

rn_buffer *rn_make_dense(rn_rewriter *r, rn_buffer *source, const rn_view_set *walk, int via) {
    bool is_dense = rn_view_is_whole(&walk->views[via], &walk->shape, source->operand.count);
    return is_dense ? source : rn_add_move(r, source, walk->shape, walk->views[via]);
}

rn_buffer *rn_add_gather(rn_rewriter *r, rn_gather_desc g, rn_buffer *data, rn_buffer *indices) {
    if (r->status)
        return NULL;
    const rn_kernel_desc desc = {.family = RN_GATHER, .input_count = 2, .gather = g};
    return rn_add_kernel(r, &desc, (rn_buffer *[]){data, indices},
                         (rn_operand){data->operand.dtype, g.batch * g.outer * g.count * g.inner});
}

rn_buffer *rn_add_opcode(rn_rewriter *r, rn_opcode opcode, rn_dtype dtype, const rn_view_set *walk,
                         rn_buffer *const *inputs) {
    if (r->status)
        return NULL;
    uint8_t arity = (uint8_t)rn_opcodes[opcode].arity;
    rn_instr code[5], applied = {.opcode = (uint8_t)opcode, .dtype = (uint8_t)dtype};
    for (uint8_t i = 0; i < arity; i++) {
        code[i] =
            (rn_instr){.opcode = RN_EW_LOAD, .dtype = (uint8_t)inputs[i]->operand.dtype, .slot = i};
        applied.args[i] = i;
    }
    code[arity] = applied;
    code[arity + 1] = (rn_instr){.opcode = RN_EW_STORE, .dtype = (uint8_t)dtype, .args = {arity}};
    rn_kernel_desc map = {.family = RN_MAP,
                          .input_count = arity,
                          .code_length = arity + 2,
                          .code = code,
                          .views = walk->views,
                          .map = walk->shape};
    return rn_add_kernel(r, &map, inputs, (rn_operand){dtype, rn_shape_count(&walk->shape)});
}

static bool is_plain_copy(const rn_step *step) {
    return rn_kernel_is_move(&step->desc) && rn_step_reads_in_order(step, 0);
}

/* The recursion goes only as deep as the rule looked, since the new kernels read what lies beyond.
 */
static void lose_reader(rn_rewriter *r, rn_buffer *buffer) {
    rn_step *producer = buffer->producer;
    if (--buffer->readers || !producer || !producer->live)
        return;
    producer->live = false;
    producer->is_cancelled = producer->restores_order || is_plain_copy(producer);
    if (!producer->is_cancelled)
        producer->fused_into = r->step;
    for (int i = 0; i < producer->desc.input_count; i++)
        lose_reader(r, producer->operands[i]);
}

static bool device_takes_additions(const rn_rewriter *r) {
    rn_device *device = r->ir->devices->items[r->step->device];
    for (size_t i = r->first_added; i < r->steps.count; i++) {
        const rn_step *added = r->steps.items[i];
        const char *reason;
        bool folds = i + 1 < r->steps.count && rn_step_output(added)->is_constant;
        if (!folds && !device->vtable->supports(device, &added->desc, &reason))
            return false;
    }
    return true;
}

bool rn_replace_step(rn_rewriter *r, const rn_buffer *result) {
    if (!result || r->status || !device_takes_additions(r))
        return false;
    rn_step *step = r->step, *last = r->steps.items[r->steps.count - 1];
    for (size_t i = r->steps.count; i-- > r->first_added;) {
        rn_step *added = r->steps.items[i];
        rn_buffer *output = rn_step_output(added);
        added->live = added == last || (output->readers && !output->is_constant);
        if (added->live)
            output->device = added->device;
        for (int j = 0; j < added->desc.input_count; j++)
            added->operands[j]->readers += added->live;
    }
    for (int i = 0; i < step->desc.input_count; i++)
        lose_reader(r, step->operands[i]);
    last->operands[last->desc.input_count] = rn_step_output(step);
    step->desc = last->desc;
    step->operands = last->operands;
    step->restores_order = last->restores_order;
    r->first_added = --r->steps.count;
    return true;
}

bool rn_replace_kernel(rn_rewriter *r, const rn_kernel_desc *desc, rn_buffer *const *inputs) {
    return rn_replace_step(r, rn_add_kernel(r, desc, inputs, rn_step_output(r->step)->operand));
}

bool rn_compose_with_move(const rn_step *move, rn_view_set *walk, int via) {
    rn_view_set outer = *walk, inner = {move->desc.map, {move->desc.views[0]}, 1};
    if (!rn_view_set_compose(&outer, via, &inner))
        return false;
    *walk = outer;
    walk->views[via] = inner.views[0];
    return true;
}

bool rn_look_through_move(const rn_rewriter *r, rn_view_set *walk, int via, rn_buffer **buffer) {
    const rn_step *move = rn_producer_nearby(r, *buffer, RN_MAP);
    if (!move || !rn_kernel_is_move(&move->desc) || !rn_compose_with_move(move, walk, via))
        return false;
    *buffer = move->operands[0];
    return true;
}

/* Transposes that cancel leave a plain copy, which nobody need read. */
static void skip_copy(rn_rewriter *r, rn_buffer **read, int device) {
    const rn_step *copy = (*read)->producer;
    if (!rn_step_is_live_kernel(copy) || !is_plain_copy(copy) ||
        (device != RN_NO_DEVICE && device != copy->device))
        return;
    copy->operands[0]->readers++;
    lose_reader(r, *read);
    *read = copy->operands[0];
}

/* The rules are tried in order, each on what the one before has left. */
typedef struct rule_for {
    rn_family family;
    rn_rule *rule;
} rule_for;

static const rule_for transpose_rules[] = {
    {RN_MAP, rn_reorder_map},
    {RN_MAP, rn_fold_crop},
    {RN_ASSEMBLE, rn_reorder_assembly},
    {RN_REDUCE, rn_reorder_around_axis},
    {RN_ARG_REDUCE, rn_reorder_around_axis},
    {RN_SCAN, rn_reorder_around_axis},
    {RN_NORMALIZE, rn_reorder_around_axis},
    {RN_GATHER, rn_reorder_around_axis},
    {RN_MATMUL, rn_stride_right_factor},
    {RN_MATMUL, rn_reorder_around_axis},
    {RN_MATMUL, rn_stride_left_factor},
    {RN_MATMUL, rn_put_weights_on_the_right},
    {RN_MATMUL, rn_store_weights_by_output},
    {RN_INTEGER_MATMUL, rn_stride_right_factor},
    {RN_INTEGER_MATMUL, rn_store_weights_by_output},
    {RN_CONV, rn_dilate_convolution},
};

/* This changes a step and the one before it, which the rules below would already have taken apart.
 */
static const rule_for sign_rules[] = {{RN_MAP, rn_choose_sign}};

/* These need not look through transposes, which the pass before has moved out of their way. */
static const rule_for pattern_rules[] = {
    {RN_MATMUL, rn_multiply_integers},    {RN_CONV, rn_multiply_integers},
    {RN_POOL, rn_pool_integers},          {RN_GATHER, rn_gather_before_widening},
    {RN_MAP, rn_quantize_early},          {RN_MAP, rn_requantize},
    {RN_MAP, rn_replace_pattern},         {RN_MATMUL, rn_find_attention},
    {RN_MATMUL, rn_keep_weights_narrow},  {RN_ATTENTION, rn_stride_attention},
    {RN_MAP, rn_place_attention_result},  {RN_CONV, rn_fold_padding},
    {RN_POOL, rn_fold_padding},           {RN_MAP, rn_mask_before_unpooling},
    {RN_REDUCE, rn_sum_before_unpooling},
};

static void rewrite_step(rn_rewriter *r, const rule_for *rules, size_t count) {
    rn_step *step = r->step;
    for (int i = 0; i < step->desc.input_count; i++)
        skip_copy(r, &step->operands[i], step->device);
    for (size_t i = 0; i < count && step->desc.output_count == 1; i++) {
        r->first_added = r->steps.count;
        if (rules[i].family == step->desc.family && !rules[i].rule(r))
            r->steps.count = r->first_added;
    }
}

static rn_status walk(rn_ir *ir, const rule_for *rules, size_t count) {
    rn_rewriter r = {.ir = ir};
    for (rn_ir_op *op = ir->ops; op < ir->ops + ir->segment->ops.count; op++) {
        size_t first = op->first_step, end = op->end_step;
        op->first_step = r.steps.count;
        for (size_t i = first; i < end && !r.status; i++) {
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an op's steps are listed */
            r.step = ir->steps.items[i];
            if (rn_step_is_live_kernel(r.step))
                rewrite_step(&r, rules, count);
            if (!r.status)
                r.status = RN_PUSH(r.steps, r.step);
        }
        op->end_step = r.steps.count;
    }
    for (size_t i = 0; i < ir->segment->outputs.count; i++)
        skip_copy(&r, &ir->outputs[i], RN_NO_DEVICE);
    rn_free(ir->steps.items);
    ir->steps = r.steps;
    return r.status;
}

rn_status rn_cancel_transposes(rn_ir *ir) {
    return walk(ir, transpose_rules, RN_COUNT(transpose_rules));
}

rn_status rn_replace_patterns(rn_ir *ir) {
    RN_TRY(walk(ir, sign_rules, RN_COUNT(sign_rules)));
    RN_TRY(walk(ir, pattern_rules, RN_COUNT(pattern_rules)));
    rn_mark_tied_tables(ir);
    return RN_OK;
}

rn_status rn_find_sparse_updates(rn_ir *ir) {
    return ir->program->writes_variables ? walk(ir, &(rule_for){RN_MAP, rn_update_sparsely}, 1)
                                         : RN_OK;
}
