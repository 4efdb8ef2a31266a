/* Loop unrolling, by partial evaluation. A GPU is fast only if it is given much work at once, so
 * the compiler itself follows the program's branches and loops, and lowers each op as often as a
 * run would reach it. Counters are constants here, and fold away. Three steps of
 * `h = tanh(x[i] + h @ w)` become
 *
 *     h1 = tanh(x[0] + h0 @ w);  h2 = tanh(x[1] + h1 @ w);  h3 = tanh(x[2] + h2 @ w)
 *
 * which is ordinary straight-line work for every later pass, and one graph for CUDA to replay.
 *
 * Unrolling is only an attempt. It gives up if data decides a branch, an index or a shape, if the
 * loops are too long, and at any error. The executor then interprets the program as usual, and is
 * the one to word the error. */
#include <string.h>

#include "ops/emit.h"
#include "ops/formula.h"
#include "ops/slicing.h"
#include "runtime/compiler/passes/lowering.h"

enum {
    /* The ops that are followed and the steps that they make. It allows 2,500 steps of an LSTM, and
     * keeps planning within about a second and 150 MiB. */
    MAX_WORK = 1 << 17,
    /* Counters, sizes and indices have no more elements than this. */
    MAX_FOLDED_ELEMENTS = 64
};

/* What a GPU has been given cannot be cancelled, and so long a loop gains nothing by unrolling. */
#define MAX_MODELLED_SECONDS 1.0

typedef struct unrolling {
    rn_lowering *l;
    RN_LIST(rn_ir_op) ops;
    RN_LIST(int) sources;    /* the index in the program of each of those */
    int *first_copies;       /* as in rn_segment */
    const rn_value **moved;  /* by slot: what the last move put there */
    double seconds_in_loops; /* modelled */
} unrolling;

/* ---- What the steps of a loop are lowered to ---- */

rn_status rn_require_known(rn_builder *b, const rn_value *value) {
    if (rn_shape_count(&value->shape) && !rn_buffer_of(value)->fold.is_static)
        return rn_fail(RN_UNSUPPORTED, "only a run can tell '%s'", value->name);
    return b->vtable->lowering->evaluate(b, value);
}

/* A simulation that starts from constants would otherwise be run whole by the compiler. */
void rn_unroll_limit_folding(const rn_lowering *l, const rn_step *step) {
    const rn_program_op *op = l->ir->ops[step->op].source;
    if (!op->node->region || op->is_static)
        return;
    bool is_small = true;
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++)
        is_small &= step->operands[i]->operand.count <= MAX_FOLDED_ELEMENTS;
    for (int i = step->desc.input_count; i < rn_step_operand_count(step); i++)
        step->operands[i]->fold.is_static &= is_small;
}

/* A slice costs nothing once it is fused with its reader. An index that is out of range is left to
 * the kernel, which reports it. */
bool rn_unroll_gather(rn_builder *b, const rn_kernel_desc *desc, const rn_value *const *inputs,
                      const rn_type *type, const rn_value **out) {
    if (desc->family != RN_GATHER || desc->operands[1].count != 1 ||
        !rn_buffer_of(inputs[1])->fold.is_static)
        return false;
    if (!rn_builder_check(b, rn_require_known(b, inputs[1])))
        return true;
    const rn_gather_desc *gather = &desc->gather;
    int64_t index = rn_scalar_load(inputs[1]->dtype, inputs[1]->data, 0).i;
    int64_t length = gather->lengths[0];
    if (index < 0 && gather->wrap_negative)
        index += length;
    if (gather->depth != 1 || index < 0 || index >= length)
        return false;
    rn_view view = {index * gather->inner, {length * gather->inner, 1}};
    rn_shape rows = {2, {gather->outer, gather->inner}};
    *out = rn_alias(b, rn_emit_move(b, inputs[0], &view, &rows), &type->shape);
    return true;
}

/* ---- Actions ---- */

static rn_status bind_true(rn_lowering *l, const rn_program_op *op) {
    const rn_value *result = rn_integer(&l->builder, RN_BOOL, 1);
    return result ? rn_bind_value(l, op->first_result, result) : l->builder.status;
}

static rn_status lower_assert(rn_lowering *l, const rn_program_op *op) {
    const rn_value *condition = rn_bound_value(l, op->inputs[0]);
    size_t count = (size_t)rn_shape_count(&condition->shape);
    RN_TRY(rn_require_known(&l->builder, condition));
    if (count && memchr(condition->data, 0, count))
        return rn_fail(RN_UNSUPPORTED, "the assertion fails");
    return bind_true(l, op);
}

static rn_status refuse_check(rn_lowering *l, const rn_program_op *op) {
    (void)l;
    (void)op;
    return rn_fail(RN_UNSUPPORTED, "only a run can make this check, or print");
}

static rn_status lower_nothing(rn_lowering *l, const rn_program_op *op) {
    (void)l;
    (void)op;
    return RN_OK;
}

/* The bounds of a dynamic slice are known here, so it is an ordinary one. */
static rn_op_lowerer *lowerer_of(const rn_action *action) {
    if (action && action->kind == RN_ACTION_END_LABEL)
        return lower_nothing;
    if (!action || action->host_op == RN_HOST_counter || action->host_op == RN_HOST_dynamic_slice ||
        action->host_op == RN_HOST_row)
        return rn_lower_node;
    if (action->host_op == RN_HOST_assert)
        return lower_assert;
    bool reads_elements =
        action->host_op == RN_HOST_check_numerics || action->host_op == RN_HOST_print;
    return reads_elements ? refuse_check : rn_lower_list_op;
}

static rn_status add_copy(unrolling *u, int index) {
    rn_ir *ir = u->l->ir;
    const rn_program_op *op = &ir->program->ops.items[index];
    if (u->first_copies[index] == RN_NO_INDEX)
        u->first_copies[index] = (int)u->ops.count;
    RN_TRY(RN_PUSH(u->sources, index));
    RN_TRY(RN_PUSH(u->ops, (rn_ir_op){.source = op}));
    ir->ops = u->ops.items;
    size_t first_step = ir->steps.count;
    RN_TRY(rn_lower_next_op(u->l, op, lowerer_of(op->action)));
    for (size_t i = first_step; op->node->region && i < ir->steps.count; i++)
        if (ir->steps.items[i]->kind == RN_STEP_KERNEL)
            u->seconds_in_loops +=
                rn_model_kernel(&ir->devices->speeds[RN_FIRST_GPU], &ir->steps.items[i]->desc).busy;
    return RN_OK;
}

static rn_status follow_branch(unrolling *u, const rn_program_op *op, int *next) {
    const rn_value *predicate = rn_bound_value(u->l, op->inputs[0]);
    if (rn_shape_count(&predicate->shape) != 1)
        return rn_fail(RN_UNSUPPORTED, "the predicate is not one bool");
    RN_TRY(rn_require_known(&u->l->builder, predicate));
    if (!*(const uint8_t *)predicate->data)
        *next = op->action->target->op;
    return RN_OK;
}

static rn_status follow_move(unrolling *u, const rn_program_op *op, int *next) {
    const rn_action *move = op->action;
    for (int i = 0; i < move->count; i++) {
        const rn_value *value = rn_bound_value(u->l, op->inputs[i]);
        const rn_value **slot = &u->moved[move->to + i];
        if (move->kind != RN_ACTION_MOVE)
            RN_TRY(rn_check_loop_variable(move, i, *slot ? &(*slot)->shape : NULL, &value->shape));
        *slot = value;
    }
    *next = move->target->op;
    return RN_OK;
}

static rn_status follow_label(unrolling *u, int index) {
    const rn_program *program = u->l->ir->program;
    for (size_t i = (size_t)program->ops.items[index].first_result;
         i < program->values.count && program->values.items[i].op == index; i++)
        RN_TRY(rn_bind_value(u->l, (int)i, u->moved[program->values.items[i].slot]));
    bool has_results = program->values.count > (size_t)program->ops.items[index].first_result &&
                       program->values.items[program->ops.items[index].first_result].op == index;
    bool is_end = program->ops.items[index].action->kind == RN_ACTION_END_LABEL;
    return is_end && has_results ? add_copy(u, index) : RN_OK;
}

static rn_status follow(unrolling *u, int index, int *next) {
    const rn_program_op *op = &u->l->ir->program->ops.items[index];
    if (op->node->call.op == &rn_op_moving_slice && !op->fed)
        return rn_bind_value(u->l, op->first_result, rn_bound_value(u->l, op->inputs[0]));
    if (!op->action || op->action->kind == RN_ACTION_HOST_OP)
        return add_copy(u, index);
    if (!op->action->target)
        return follow_label(u, index);
    bool branches = op->action->kind == RN_ACTION_BRANCH;
    return rn_blame_node((branches ? follow_branch : follow_move)(u, op, next), op->node);
}

/* ---- The whole program ---- */

static rn_status follow_program(unrolling *u) {
    const rn_ir *ir = u->l->ir;
    size_t followed = 0;
    for (int index = 0, next; (size_t)index < ir->program->ops.count; index = next) {
        next = index + 1;
        RN_TRY(follow(u, index, &next));
        if (++followed + ir->steps.count > MAX_WORK + 2 * ir->program->ops.count ||
            u->seconds_in_loops > MAX_MODELLED_SECONDS)
            return rn_fail(RN_LIMIT_EXCEEDED, "they are too long");
    }
    return RN_OK;
}

/* The later passes get a segment that lists each copy of an op. */
static rn_status keep_ops(const unrolling *u) {
    rn_ir *ir = u->l->ir;
    rn_segment *segment = rn_arena_copy(&ir->arena, ir->segment, 1, sizeof *segment);
    int *sources = rn_arena_copy(&ir->arena, u->sources.items, u->sources.count, sizeof(int));
    ir->ops = rn_arena_copy(&ir->arena, u->ops.items, u->ops.count, sizeof *ir->ops);
    if (!segment || !sources || !ir->ops)
        return RN_OUT_OF_MEMORY;
    segment->ops.items = sources;
    segment->ops.count = u->sources.count;
    segment->first_copies = u->first_copies;
    ir->segment = segment;
    return RN_OK;
}

rn_status rn_unroll(rn_lowering *l) {
    const rn_program *program = l->ir->program;
    unrolling u = {.l = l,
                   .first_copies = RN_NEW(&l->ir->arena, int, program->ops.count),
                   .moved = RN_NEW(&l->for_segment, const rn_value *, program->slots.count)};
    if (!u.first_copies || !u.moved)
        return RN_OUT_OF_MEMORY;
    for (size_t i = 0; i < program->ops.count; i++)
        u.first_copies[i] = RN_NO_INDEX;
    rn_status status = follow_program(&u);
    if (!status)
        status = keep_ops(&u);
    rn_free(u.ops.items);
    rn_free(u.sources.items);
    return status;
}
