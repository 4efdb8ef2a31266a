/* Flattening structured control flow into a program's ops, with jumps between them:
 *
 *   cond:  BRANCH to B;  then;  MOVE to C;  B: else;  MOVE to C;  C: results
 *   loop:  ENTER;  A: test;  BRANCH to C;  B: body;  NEXT_ITERATION to A;  C: results
 *
 * A, B and C are labels. All the moves of one node fill the same slots, which play the part of
 * SSA's phi nodes: the parameters and the results are the values that arrive in them. */
#include "ops/rules.h"
#include "ops/slicing.h"
#include "ops/table.h"
#include "runtime/program/assembly.h"

/* A cond or a loop, on its way into the program. */
typedef struct flattening {
    rn_assembly *a;
    const rn_node *node;
    int *moved, count; /* the positions of the results or loop variables that have slots */
    int first_slot;
    rn_action *labels; /* A, B and C */
} flattening;

enum { AT_A, AT_B, AT_C, LABEL_COUNT };

/* An action reads through identities, which would each cost it a copy. */
static int input_of(const rn_assembly *a, const rn_value *value) {
    return rn_value_index(a, &rn_facts_of(&a->pruning, value)->origin->value);
}

/* `inputs` is in the program's arena, or NULL if there was no room for it. */
static rn_status add_action(rn_assembly *a, rn_action action, const int *inputs) {
    rn_action *kept = rn_arena_copy(&a->program->arena, &action, 1, sizeof action);
    if (!kept || !inputs)
        return RN_OUT_OF_MEMORY;
    return rn_assemble_op(a,
                          (rn_program_op){.node = action.node, .inputs = inputs, .action = kept});
}

static rn_status add_region(rn_assembly *a, const rn_region *region) {
    for (const rn_node *node = region->first; node; node = node->next)
        if (node->kind != RN_NODE_PARAMETER)
            RN_TRY(rn_assemble_node(a, node));
    return RN_OK;
}

static rn_status add_branch(const flattening *l, const rn_value *predicate, int target) {
    rn_action branch = {
        .kind = RN_ACTION_BRANCH, .node = l->node, .count = 1, .target = &l->labels[target]};
    int input = input_of(l->a, predicate);
    return add_action(l->a, branch, rn_arena_copy(&l->a->program->arena, &input, 1, sizeof input));
}

static rn_status add_move(const flattening *l, rn_action_kind kind, const rn_value *const *values,
                          int target) {
    rn_action move = {.kind = kind,
                      .node = l->node,
                      .count = l->count,
                      .to = l->first_slot,
                      .positions = l->moved,
                      .target = &l->labels[target]};
    int *inputs = RN_NEW(&l->a->program->arena, int, l->count);
    for (int i = 0; inputs && i < l->count; i++)
        inputs[i] = input_of(l->a, values[l->moved[i]]);
    return add_action(l->a, move, inputs);
}

/* The label binds `parameters` to the values that arrive. If that is NULL, label C binds the node's
 * results, and the other labels bind nothing. */
static rn_status add_label(const flattening *l, int at, const rn_value *const *parameters) {
    for (int i = 0; i < l->count && (parameters || at == AT_C); i++) {
        int position = l->moved[i];
        const rn_port *port =
            parameters ? rn_port_of(parameters[position]) : &l->node->results[position];
        RN_TRY(rn_assemble_value(l->a, port, l->first_slot + i));
    }
    l->labels[at] =
        (rn_action){.kind = at == AT_C ? RN_ACTION_END_LABEL : RN_ACTION_LABEL, .node = l->node};
    return rn_assemble_op(l->a, (rn_program_op){.node = l->node, .action = &l->labels[at]});
}

static rn_status add_slot(flattening *l, int position) {
    l->moved[l->count++] = position;
    return RN_PUSH(l->a->program->slots,
                   (rn_slot_info){.role = RN_SLOT_REFCOUNTED, .port = &l->node->results[position]});
}

static rn_status add_cond(flattening *l) {
    const rn_node *node = l->node;
    for (int i = 0; i < node->result_count; i++) {
        const rn_port_facts *facts = rn_facts_of(&l->a->pruning, &node->results[i].value);
        if (facts->needed_for && !facts->feed)
            RN_TRY(add_slot(l, i));
    }
    RN_TRY(add_branch(l, rn_call_tensor(&node->call, 0), AT_B));
    for (int side = RN_THEN; side <= RN_ELSE; side++) {
        RN_TRY(add_region(l->a, &node->regions[side]));
        RN_TRY(add_move(l, RN_ACTION_MOVE, node->regions[side].results.items, AT_C));
        RN_TRY(add_label(l, side == RN_THEN ? AT_B : AT_C, NULL));
    }
    return RN_OK;
}

/* A loop-invariant variable is replaced by its initial value, so weights that are passed round a
 * loop are still constants in its body. */
static rn_status add_loop(flattening *l) {
    const rn_node *node = l->node;
    const rn_region *test = &node->regions[RN_TEST], *body = &node->regions[RN_BODY];
    const rn_value *const *initial = node->call.args[0].tensors;
    for (int i = 0; i < node->result_count; i++) {
        if (!rn_facts_of(&l->a->pruning, body->parameters.items[i])->needed_for)
            continue;
        if (!rn_is_loop_invariant(&l->a->pruning, node, i))
            RN_TRY(add_slot(l, i));
        rn_assemble_alias(l->a, test->parameters.items[i], initial[i]);
        rn_assemble_alias(l->a, body->parameters.items[i], initial[i]);
        rn_assemble_alias(l->a, &node->results[i].value, initial[i]);
    }
    RN_TRY(rn_hoist_input_products(l->a, node));
    RN_TRY(add_move(l, RN_ACTION_ENTER_LOOP, initial, AT_A));
    RN_TRY(add_label(l, AT_A, test->parameters.items));
    RN_TRY(add_region(l->a, test));
    RN_TRY(add_branch(l, test->results.items[0], AT_C));
    RN_TRY(add_label(l, AT_B, body->parameters.items));
    RN_TRY(add_region(l->a, body));
    RN_TRY(add_move(l, RN_ACTION_NEXT_ITERATION, body->results.items, AT_A));
    return add_label(l, AT_C, NULL);
}

static rn_status add_known_branch(rn_assembly *a, const rn_region *branch) {
    RN_TRY(add_region(a, branch));
    for (int i = 0; i < branch->results.count; i++)
        rn_assemble_alias(a, &branch->owner->results[i].value, branch->results.items[i]);
    return RN_OK;
}

static bool is_counter_op(const rn_op_def *op, rn_dtype dtype) {
    if (op == &rn_op_logical_and)
        return true;
    bool is_known = op == &rn_op_add || op == &rn_op_subtract || op == &rn_op_less;
    return is_known && (dtype == RN_I32 || dtype == RN_I64);
}

#define AS_ROW(name) [RN_HOST_##name] = &rn_op_##name,

static bool is_row(const rn_call *call) {
    return call->op == &rn_op_gather && !call->args[RN_GATHER_AXIS].tensor_count &&
           !call->args[RN_GATHER_AXIS].integer;
}

static rn_host_op host_op_of(const rn_call *call) {
    const rn_op_def *op = call->op;
    if (is_row(call))
        return RN_HOST_row;
    static const rn_op_def *const ops[] = {RN_HOST_OPS(AS_ROW)};
    for (size_t i = 0; i < RN_COUNT(ops); i++)
        if (ops[i] == op)
            return (rn_host_op)i;
    return is_counter_op(op, RN_I32) ? RN_HOST_counter : RN_HOST_dynamic_slice;
}

/* An action that reads all of the node's tensors. */
static rn_status add_plain_action(rn_assembly *a, const rn_node *node, int result_count) {
    rn_program *program = a->program;
    rn_action action = {.kind = RN_ACTION_HOST_OP, .node = node, .to = (int)program->slots.count};
    for (rn_input_cursor in = rn_node_inputs(node); rn_input_next(&in);)
        action.count++;
    int *inputs = RN_NEW(&program->arena, int, action.count);
    if (!inputs)
        return RN_OUT_OF_MEMORY;
    for (rn_input_cursor in = rn_node_inputs(node); rn_input_next(&in);)
        inputs[in.index] = input_of(a, &in.port->value);
    program->has_actions = true;
    action.host_op = host_op_of(&node->call);
    for (int i = 0; i < result_count; i++) {
        RN_TRY(RN_PUSH(program->slots,
                       (rn_slot_info){.role = RN_SLOT_REFCOUNTED, .port = node->results}));
        RN_TRY(rn_assemble_value(a, node->results, action.to + i));
    }
    return add_action(a, action, inputs);
}

/* See the executor's dynamic_slices.c. An action finds the window, and an op reads it. A row is
 * contiguous, and so needs only the action. */
rn_status rn_assemble_dynamic_slice(rn_assembly *a, const rn_node *node) {
    if (is_row(&node->call))
        return add_plain_action(a, node, 1);
    int window = (int)a->program->values.count;
    RN_TRY(add_plain_action(a, node, 2));
    return rn_assemble_extra_op(a, node, &rn_op_moving_slice, (int[]){window, window + 1});
}

/* Its operands must be in slots already, or it would split the segment that computes one. */
bool rn_is_counter_node(const rn_assembly *a, const rn_node *node) {
    if (!node->region || *node->request->text || node->request->colocated ||
        !is_counter_op(node->call.op, node->call.dtype))
        return false;
    const rn_port_facts *facts = rn_facts_of(&a->pruning, &node->results->value);
    if (!facts->is_loop_variant || facts->is_overridden || node->results->value.shape.rank)
        return false;
    for (rn_input_cursor in = rn_node_inputs(node); rn_input_next(&in);) {
        int value = input_of(a, &in.port->value);
        const rn_program_op *source = &a->program->ops.items[a->program->values.items[value].op];
        if (!source->action && source->node->region == node->region)
            return false;
    }
    return true;
}

rn_status rn_assemble_actions(rn_assembly *a, const rn_node *node) {
    if (rn_is_known_assert(&a->pruning, node)) {
        rn_assemble_alias(a, &node->results->value, rn_call_tensor(&node->call, 0));
        return RN_OK;
    }
    bool is_cond = node->call.op == &rn_op_cond;
    const rn_region *known = is_cond ? rn_known_branch(&a->pruning, node) : NULL;
    if (known)
        return add_known_branch(a, known);
    rn_program *program = a->program;
    program->has_actions = true;
    if (!node->regions)
        return add_plain_action(a, node, 1);
    flattening l = {.a = a,
                    .node = node,
                    .moved = RN_NEW(&program->arena, int, node->result_count),
                    .first_slot = (int)program->slots.count,
                    .labels = RN_NEW(&program->arena, rn_action, LABEL_COUNT)};
    if (!l.moved || !l.labels)
        return RN_OUT_OF_MEMORY;
    program->max_moved = RN_MAX(program->max_moved, node->result_count);
    return is_cond ? add_cond(&l) : add_loop(&l);
}

static bool keeps_invariant(const rn_shape *invariant, const rn_shape *was, const rn_shape *is) {
    if (invariant->rank == RN_UNKNOWN)
        return true;
    if (is->rank != was->rank)
        return false;
    for (int axis = 0; axis < RN_MIN(is->rank, invariant->rank); axis++)
        if (is->dims[axis] != was->dims[axis] && invariant->dims[axis] != RN_UNKNOWN)
            return false;
    return true;
}

/* What was computed at load relies on the shape invariants. An initial value is checked only
 * against an invariant that was given for it, since a feed upstream may have changed its own shape.
 */
rn_status rn_check_loop_variable(const rn_action *move, int index, const rn_shape *was,
                                 const rn_shape *is) {
    int position = move->positions[index];
    const rn_shape *invariant = &move->node->results[position].value.shape;
    bool holds =
        move->kind == RN_ACTION_NEXT_ITERATION
            ? keeps_invariant(invariant, was, is)
            : rn_shapes_may_agree(invariant, is) ||
                  rn_shape_equal(invariant, &move->node->call.args[0].tensors[position]->shape);
    if (holds)
        return RN_OK;
    return rn_refuse(
        "loop variable %d must stay %s, but %s %s; a size may change where "
        "shape_invariants has -1",
        position, rn_shape_label(move->kind == RN_ACTION_NEXT_ITERATION ? was : invariant).text,
        move->kind == RN_ACTION_NEXT_ITERATION ? "becomes" : "starts as", rn_shape_label(is).text);
}
