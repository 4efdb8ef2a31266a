/* Lowering: turns a segment's ops into kernel steps, now that their shapes are known. This file is
 * a builder (ops/builder.h). It calls each op's `lower` rule, which calls other ops or emits kernel
 * descriptors, and it makes a step of each descriptor. */
#include <string.h>

#include "ops/custom.h"
#include "ops/formula.h"
#include "runtime/compiler/passes/all_reduce.h"
#include "runtime/compiler/passes/fold.h"
#include "runtime/compiler/passes/half_norms.h"
#include "runtime/compiler/passes/lowering.h"
#include "runtime/compiler/passes/passes.h"

static rn_lowering *lowering_of(rn_builder *b) {
    return (rn_lowering *)b;
}

static rn_status make_value(rn_lowering *l, rn_buffer *buffer, const rn_shape *shape,
                            const rn_value **out) {
    rn_lowered_value *made = RN_NEW(&l->for_op, rn_lowered_value, 1);
    if (!made)
        return RN_OUT_OF_MEMORY;
    const void *data = rn_buffer_data(buffer);
    *made = (rn_lowered_value){
        .value = {.dtype = buffer->operand.dtype, .shape = *shape, .data = data}, .buffer = buffer};
    *out = &made->value;
    return RN_OK;
}

static rn_buffer *make_buffer(rn_lowering *l, rn_dtype dtype, const rn_shape *shape) {
    return rn_buffer_create(l->ir, (rn_operand){dtype, rn_shape_count(shape)});
}

/* `node` is the graph's constant that holds the data, or NULL. */
static rn_status make_constant(rn_lowering *l, rn_dtype dtype, const rn_shape *shape,
                               const void *data, const rn_node *node, const rn_value **out) {
    rn_buffer *buffer;
    RN_TRY(rn_buffer_create_constant(l->ir, (rn_operand){dtype, rn_shape_count(shape)}, data, node,
                                     &buffer));
    return make_value(l, buffer, shape, out);
}

static rn_status adopt_constant(rn_builder *b, rn_tensor *tensor, const rn_value **out) {
    rn_status status =
        make_constant(lowering_of(b), tensor->dtype, &tensor->shape, tensor->data, NULL, out);
    rn_tensor_free(tensor);
    return status;
}

static rn_status evaluate(rn_builder *b, const rn_value *value) {
    rn_buffer *buffer = rn_buffer_of(value);
    if (!buffer->operand.count)
        return RN_OK;
    if (!buffer->fold.is_static)
        return rn_fail(RN_INTERNAL, "a shape depends on a value not yet known");
    RN_TRY(rn_buffer_evaluate(lowering_of(b)->ir, buffer));
    ((rn_lowered_value *)value)->value.data = rn_buffer_data(buffer);
    return RN_OK;
}

static rn_status alias(rn_builder *b, const rn_value *value, const rn_shape *shape,
                       const rn_value **out) {
    return make_value(lowering_of(b), rn_buffer_of(value), shape, out);
}

static rn_status add_kernel_step(rn_lowering *l, const rn_kernel_desc *desc,
                                 rn_buffer *const *inputs, rn_fingerprint work, rn_step **out) {
    rn_step *step = *out =
        rn_step_create(l->ir, RN_STEP_KERNEL, l->op, desc->input_count, desc->output_count);
    if (!step)
        return RN_OUT_OF_MEMORY;
    step->desc = *desc;
    RN_TRY(rn_kernel_keep(&step->desc, &l->ir->arena));
    for (int i = 0; i < desc->input_count; i++)
        step->operands[i] = inputs[i];
    RN_TRY(rn_step_add_outputs(l->ir, step, work));
    rn_step_mark_static(step);
    if (l->ir->segment->is_unrolled)
        rn_unroll_limit_folding(l, step);
    return RN_PUSH(l->ir->steps, step);
}

/* Common-subexpression elimination, by value numbering: a kernel with the same descriptor and
 * inputs as an earlier one reuses its buffers, unless the two were pinned to different places. */
static rn_status emit(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
                      const rn_type *types, const rn_value **out) {
    rn_lowering *l = lowering_of(b);
    if (l->ir->segment->is_unrolled && rn_unroll_gather(b, desc, inputs, types, out))
        return b->status;
    rn_ir_op *op = &l->ir->ops[l->op];
    const rn_request *request = op->source->node->request;
    const rn_node *leader = op->source->updates ? op->source->updates : request->colocated;
    rn_buffer **operands = RN_NEW(b->arena, rn_buffer *, desc->input_count);
    if (!operands)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < desc->input_count; i++)
        operands[i] = rn_buffer_of(inputs[i]);
    rn_fingerprint work = rn_work_id(desc, operands);
    rn_fingerprint *key = rn_arena_copy(&l->for_segment, &work, 1, sizeof work);
    if (!key)
        return RN_OUT_OF_MEMORY;
    if (*request->text)
        rn_fingerprint_add(key, request->text, strlen(request->text));
    if (leader)
        rn_fingerprint_add_int(key, (int64_t)leader->id);

    rn_step *step = rn_map_get(&l->seen, key, sizeof *key);
    if (step && step->op != l->op)
        op->same_as = step->op;
    if (!step) {
        RN_TRY(add_kernel_step(l, desc, operands, work, &step));
        if (l->ir->options->optimize)
            RN_TRY(rn_map_put(&l->seen, key, sizeof *key, step));
    }
    for (int i = 0; i < desc->output_count; i++)
        RN_TRY(make_value(l, step->operands[desc->input_count + i], &types[i].shape, &out[i]));
    return RN_OK;
}

/* A result that an earlier op has already computed is left to that op. */
static rn_status composite(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
                           const rn_value *lowered) {
    rn_lowering *l = lowering_of(b);
    rn_step *last = rn_buffer_of(lowered)->producer;
    if (!last || last->op != l->op || last->desc.output_count > 1)
        return RN_OK;
    rn_step *whole = last->whole =
        rn_step_create(l->ir, RN_STEP_KERNEL, l->op, desc->input_count, 1);
    if (!whole)
        return RN_OUT_OF_MEMORY;
    whole->desc = *desc;
    for (int i = 0; i < desc->input_count; i++)
        whole->operands[i] = rn_buffer_of(inputs[i]);
    whole->operands[desc->input_count] = rn_buffer_of(lowered);
    return rn_kernel_keep(&whole->desc, &l->ir->arena);
}

static rn_status random_stream(rn_builder *b, int64_t count, const rn_value **out) {
    rn_lowering *l = lowering_of(b);
    const rn_shape pair = {1, {2}};
    rn_step *step = rn_step_create(l->ir, RN_STEP_RNG_STATE, l->op, 0, 1);
    rn_buffer *stream = make_buffer(l, RN_U64, &pair);
    if (!step || !stream)
        return RN_OUT_OF_MEMORY;
    step->operands[0] = stream;
    step->draw = (rn_draw){l->seed, (uint64_t)count};
    stream->producer = step;
    stream->id = rn_buffer_id(RN_ID_RNG_STATE, l->ir->steps.count);
    RN_TRY(RN_PUSH(l->ir->steps, step));
    return make_value(l, stream, &pair, out);
}

static rn_status all_reduce(rn_builder *b, const rn_value *value, const rn_value **out) {
    rn_lowering *l = lowering_of(b);
    rn_step *step = rn_step_create(l->ir, RN_STEP_ALL_REDUCE, l->op, 1, 1);
    rn_buffer *mean = make_buffer(l, value->dtype, &value->shape);
    if (!step || !mean)
        return RN_OUT_OF_MEMORY;
    step->operands[0] = rn_buffer_of(value);
    step->operands[1] = mean;
    mean->producer = step;
    mean->id = rn_buffer_id(RN_ID_ALL_REDUCE, l->ir->steps.count);
    RN_TRY(RN_PUSH(l->ir->steps, step));
    return make_value(l, mean, &value->shape, out);
}

/* The op all_reduce lowers to its inputs, which is right only for a session that has no peers. */
static rn_status apply(rn_builder *b, const rn_call *call, const rn_value **out) {
    bool has_peers = lowering_of(b)->ir->resources->state.collective.all_reduce != NULL;
    if (!has_peers || call->op != &rn_op_all_reduce)
        return rn_call_lower(b, call, out);
    return rn_all_reduce_in_buckets(b, all_reduce, call->args[0].tensors,
                                    call->args[0].tensor_count, out);
}

static const rn_builder_vtable lowering_vtable = {
    .constant = adopt_constant,
    .apply = apply,
    .lowering = &(const rn_lowering_vtable){.evaluate = evaluate,
                                            .emit = emit,
                                            .composite = composite,
                                            .alias = alias,
                                            .random_stream = random_stream}};

/* An rn_unrounded, kept by buffer so that it passes through reshapes. */
typedef struct unrounded_buffer {
    rn_buffer *buffer;
    bool is_base;
} unrounded_buffer;

static rn_unrounded look_up_unrounded(rn_builder *b, const rn_value *value) {
    rn_lowering *l = lowering_of(b);
    const unrounded_buffer *entry =
        rn_map_get(&l->unrounded, &rn_buffer_of(value)->number, sizeof(int));
    rn_unrounded found = {0};
    if (entry)
        rn_builder_check(b, make_value(l, entry->buffer, &value->shape,
                                       entry->is_base ? &found.base : &found.wide));
    return found;
}

static rn_status apply_to_halves(rn_lowering *l, const rn_call *call, const rn_value **out) {
    rn_unrounded made;
    RN_TRY(rn_lower_half_call(&l->builder, call, look_up_unrounded, out, &made));
    if (!made.base && !made.wide)
        return RN_OK;
    unrounded_buffer entry = {rn_buffer_of(made.base ? made.base : made.wide), made.base != NULL};
    void *kept = rn_arena_copy(&l->for_segment, &entry, 1, sizeof entry);
    return kept ? rn_map_put(&l->unrounded, &rn_buffer_of(*out)->number, sizeof(int), kept)
                : RN_OUT_OF_MEMORY;
}

rn_status rn_bind_value(rn_lowering *l, int index, const rn_value *value) {
    const rn_program_value *entry = &l->ir->program->values.items[index];
    rn_lowered_value *bound = rn_arena_copy(&l->for_segment, value, 1, sizeof *bound);
    if (!bound)
        return RN_OUT_OF_MEMORY;
    bound->value.name = entry->port->value.name;
    bound->index = index;
    rn_buffer *buffer = bound->buffer;
    if (!buffer->name || (entry->port->node->named_by_user && !buffer->is_named_by_user)) {
        buffer->name = bound->value.name;
        buffer->is_named_by_user = entry->port->node->named_by_user;
    }
    return rn_map_put(&l->values, &bound->index, sizeof index, bound);
}

const rn_value *rn_bound_value(const rn_lowering *l, int index) {
    return rn_map_get(&l->values, &index, sizeof index);
}

/* The plan is specialised to the contents of an input that decides a shape, so that is a constant.
 */
static rn_status lower_input(rn_lowering *l, size_t index) {
    const rn_segment_value *input = &l->ir->segment->inputs.items[index];
    const rn_plan_input *given = &l->ir->signature->inputs[index];
    const rn_type *type = &given->type;
    const rn_value *value;
    if (input->needs_data) {
        RN_TRY(make_constant(l, type->dtype, &type->shape, given->contents, NULL, &value));
    } else {
        rn_buffer *buffer = make_buffer(l, type->dtype, &type->shape);
        if (!buffer)
            return RN_OUT_OF_MEMORY;
        buffer->id = rn_buffer_id(RN_ID_SLOT, (size_t)input->slot);
        buffer->slot = input->slot;
        buffer->device = given->device;
        RN_TRY(make_value(l, buffer, &type->shape, &value));
    }
    l->ir->inputs[index] = rn_buffer_of(value);
    return rn_bind_value(l, input->value, value);
}

static const rn_value *next_input(void *context, const rn_value *value, const rn_param *param) {
    rn_lowering *l = context;
    (void)value;
    (void)param;
    rn_ir_op *op = &l->ir->ops[l->op];
    const rn_value *input = rn_bound_value(l, op->source->inputs[l->next_input++]);
    for (int axis = 0; axis < input->shape.rank; axis++)
        op->shape_hash = op->shape_hash * 1000003 + (uint64_t)input->shape.dims[axis] + 1;
    return input;
}

rn_status rn_lowered_call(rn_lowering *l, rn_call *out) {
    l->next_input = 0;
    return rn_call_substitute(&l->builder, &l->ir->ops[l->op].source->node->call, next_input, l,
                              out);
}

static rn_status choose_seed(rn_lowering *l, const rn_call *call) {
    l->seed = (rn_seed){0};
    for (int i = 0; call->op->params[i].name; i++) {
        const rn_arg *arg = &call->args[i];
        if (strcmp(call->op->params[i].name, "seed") != 0 || !arg->given)
            continue;
        l->seed = (rn_seed){true, (uint64_t)arg->integer};
        if (!arg->tensor_count)
            continue;
        const rn_value *seed = arg->tensors[0];
        RN_TRY(evaluate(&l->builder, seed));
        if (seed->data)
            l->seed.value = rn_scalar_load(seed->dtype, seed->data, 0).u;
    }
    return RN_OK;
}

rn_status rn_lower_node(rn_lowering *l, const rn_program_op *op) {
    const rn_node *node = op->node;
    const rn_value **results = RN_NEW(&l->for_op, const rn_value *, node->result_count);
    if (!results)
        return RN_OUT_OF_MEMORY;
    if (node->kind == RN_NODE_CONSTANT) {
        const rn_value *given = &node->results[0].value;
        RN_TRY(make_constant(l, given->dtype, &given->shape, given->data, node, results));
    } else {
        rn_call call;
        RN_TRY(rn_lowered_call(l, &call));
        if (call.op->flags & RN_DRAWS)
            RN_TRY(choose_seed(l, &call));
        bool may_follow_halves = call.dtype == RN_F32 && l->unrounded.count;
        bool is_half = (call.dtype == RN_F16 || may_follow_halves) && call.op != &rn_op_all_reduce;
        RN_TRY(is_half ? apply_to_halves(l, &call, results) : apply(&l->builder, &call, results));
        for (int i = 0; call.op->flags & RN_CUSTOM_OP && i < node->result_count; i++)
            RN_TRY(rn_custom_check_result(&node->results[i].value, results[i]));
        /* Exporters cast their constants, and a rule such as pow's should still see the number. */
        if (call.op == &rn_op_cast && rn_is_known_number(rn_call_tensor(&call, 0)) &&
            rn_dtype_in(results[0]->dtype, RN_FLOATS))
            RN_TRY(evaluate(&l->builder, results[0]));
    }
    for (int i = 0; i < node->result_count; i++)
        RN_TRY(rn_bind_value(l, op->first_result + i, results[i]));
    return RN_OK;
}

rn_status rn_lower_next_op(rn_lowering *l, const rn_program_op *source, rn_op_lowerer *lowerer) {
    rn_ir_op *op = &l->ir->ops[l->op];
    *op = (rn_ir_op){.source = source, .first_step = l->ir->steps.count, .same_as = RN_NO_INDEX};
    if (!rn_op_is_source(source))
        RN_TRY(rn_blame_node(lowerer(l, source), source->node));
    op->end_step = l->ir->steps.count;
    rn_arena_reset(&l->for_op);
    const rn_value *result = rn_bound_value(l, source->first_result);
    op->result = result ? rn_buffer_of(result) : NULL;
    l->op++;
    return RN_OK;
}

static rn_status lower_segment(rn_lowering *l) {
    rn_ir *ir = l->ir;
    const rn_segment *segment = ir->segment;
    ir->ops = RN_NEW(&ir->arena, rn_ir_op, segment->ops.count);
    ir->inputs = RN_NEW(&ir->arena, rn_buffer *, segment->inputs.count);
    ir->outputs = RN_NEW(&ir->arena, rn_buffer *, segment->outputs.count);
    ir->output_types = RN_NEW(&ir->arena, rn_type, segment->outputs.count);
    if (!ir->ops || !ir->inputs || !ir->outputs || !ir->output_types)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < segment->inputs.count; i++)
        RN_TRY(lower_input(l, i));
    if (segment->is_unrolled)
        RN_TRY(rn_unroll(l));
    for (size_t i = 0; i < segment->ops.count; i++)
        RN_TRY(rn_lower_next_op(l, &ir->program->ops.items[segment->ops.items[i]], rn_lower_node));
    for (size_t i = 0; i < segment->outputs.count; i++) {
        const rn_value *value = rn_bound_value(l, segment->outputs.items[i].value);
        ir->outputs[i] = rn_buffer_of(value);
        ir->output_types[i] = (rn_type){value->dtype, value->shape};
    }
    rn_ir_count_readers(ir);
    return RN_OK;
}

rn_status rn_lower_ops(rn_ir *ir) {
    rn_lowering l = {.builder = {.vtable = &lowering_vtable, .arena = &l.for_op}, .ir = ir};
    rn_status status = lower_segment(&l);
    rn_map_release(&l.values);
    rn_map_release(&l.seen);
    rn_map_release(&l.unrounded);
    rn_arena_release(&l.for_op);
    rn_arena_release(&l.for_segment);
    return status;
}
