/* Takes a recurrent layer's input products out of its loop. A body that computes x[i] @ w + b, with
 * a counter i and the rest loop-invariant, reads row i of x @ w + b instead. One tall product
 * before the loop is several times as fast as a thin one in every step, and spares a GPU a launch
 * in each.
 *
 * The nodes are assembled early, with the whole of x in the place of its row, and the body gets a
 * dynamic slice of the result. Only a run's shapes tell whether that result would take too much
 * memory. So the body keeps its own product too, and lowering makes one of the two dead code. */
#include "ops/emit.h"
#include "ops/rules.h"
#include "ops/slicing.h"
#include "ops/table.h"
#include "runtime/program/assembly.h"

/* How far back an operand is traced. Keras's GRU has the longest chain that is known, of four. */
enum { MAX_DEPTH = 8 };

/* A value that is `whole` at `index` along `axis`, which is not its last. */
typedef struct row {
    const rn_value *whole, *index;
    int64_t axis;
} row;

static bool is_literal(const rn_call *call, int param, int64_t number) {
    return !call->args[param].tensor_count && call->args[param].integer == number;
}

/* ---- Finding rows ---- */

/* Whether it has a single index, and takes the whole of every other axis. */
static bool read_slice(const rn_pruning *pruning, const rn_call *call, row *out) {
    enum { BEGIN = 1, STRIDES = 3, BEGIN_MASK, END_MASK, ELLIPSIS, NEW_AXIS, SHRINK, AXES };
    const rn_value *begin = rn_call_tensor(call, BEGIN);
    const rn_call *stack = begin ? &rn_source_of(pruning, begin)->node->call : NULL;
    if (!stack || stack->op != &rn_op_stack || stack->args->tensor_count > RN_MAX_RANK ||
        !is_literal(call, ELLIPSIS, 0) || !is_literal(call, NEW_AXIS, 0) || call->args[AXES].given)
        return false;
    int count = stack->args->tensor_count;
    for (out->axis = 0; !is_literal(call, SHRINK, INT64_C(1) << out->axis); out->axis++)
        if (out->axis + 1 == count)
            return false;
    out->index = stack->args->tensors[out->axis];
    const rn_call *widening = &rn_source_of(pruning, out->index)->node->call;
    if (widening->op == &rn_op_cast && out->index->dtype == RN_I64)
        out->index = rn_call_tensor(widening, 0);
    const rn_arg *strides = &call->args[STRIDES];
    int64_t open = call->args[BEGIN_MASK].integer & call->args[END_MASK].integer;
    for (int i = 0; i < count; i++)
        if (i != out->axis &&
            (!(open >> i & 1) || (strides->given && (strides->count != count ||
                                                     strides->ints[i] != 1 || strides->symbols))))
            return false;
    return true;
}

static bool find_row(const rn_pruning *pruning, const rn_value *value, row *out) {
    const rn_call *call = &rn_source_of(pruning, value)->node->call;
    if (call->op == &rn_op_tensor_list_get_item) {
        const rn_call *list = &rn_source_of(pruning, rn_call_tensor(call, 0))->node->call;
        if (list->op != &rn_op_tensor_list_from_tensor)
            return false;
        *out = (row){rn_call_tensor(list, 0), rn_call_tensor(call, 1), 0};
    } else if (call->op == &rn_op_gather && is_literal(call, RN_GATHER_BATCH_DIMS, 0) &&
               !call->args[RN_GATHER_AXIS].symbols) {
        *out = (row){rn_call_tensor(call, 0), rn_call_tensor(call, RN_GATHER_INDICES),
                     call->args[RN_GATHER_AXIS].integer};
    } else if (call->op == &rn_op_strided_slice && read_slice(pruning, call, out)) {
        out->whole = rn_call_tensor(call, 0);
    } else {
        return false;
    }
    return out->whole && out->index && out->axis >= 0 && out->axis + 1 < out->whole->shape.rank;
}

/* ---- Whether the loop reads every row ---- */

/* A loop that may stop early would pay for rows that it never reads. So its test must only compare
 * counters with what follows from shapes, or with numbers that are large enough. */
static bool spans_rows(const rn_pruning *pruning, const rn_value *test, int64_t rows, int depth) {
    const rn_call *call = &rn_source_of(pruning, test)->node->call;
    if (call->op == &rn_op_logical_and)
        return depth && spans_rows(pruning, rn_call_tensor(call, 0), rows, depth - 1) &&
               spans_rows(pruning, rn_call_tensor(call, 1), rows, depth - 1);
    if (call->op != &rn_op_less || !rn_is_counter(pruning, rn_call_tensor(call, 0)))
        return false;
    const rn_value *bound = &rn_source_of(pruning, rn_call_tensor(call, 1))->value;
    if (!bound->data || bound->symbols)
        return !rn_facts_of(pruning, bound)->is_run_variant;
    return rn_scalar_load(bound->dtype, bound->data, 0).i >= (rows < 0 ? INT32_MAX : rows);
}

/* ---- Loop-invariant operands ---- */

static bool is_outside(const rn_pruning *pruning, const rn_node *loop, const rn_value *value) {
    const rn_node *node = rn_port_of(value)->node;
    if (node->region != &loop->regions[RN_BODY])
        return true;
    return node->kind == RN_NODE_PARAMETER && rn_is_loop_invariant(pruning, loop, node->position);
}

/* A body may cast, rearrange or make up its weights, which is harmless to do early as well. */
static bool is_invariant(const rn_pruning *pruning, const rn_node *loop, const rn_value *value,
                         int depth) {
    if (is_outside(pruning, loop, value))
        return true;
    const rn_node *node = rn_port_of(value)->node;
    if (!depth || node->kind != RN_NODE_OP ||
        !(node->call.op->flags & RN_MOVES_DATA || node->call.op == &rn_op_cast ||
          !rn_facts_of(pruning, value)->is_run_variant))
        return false;
    for (rn_input_cursor in = rn_node_inputs(node); rn_input_next(&in);)
        if (in.index ? in.port->node->kind != RN_NODE_CONSTANT
                     : !is_invariant(pruning, loop, &in.port->value, depth - 1))
            return false;
    return true;
}

static rn_status assemble_invariant(rn_assembly *a, const rn_node *loop, const rn_value *value) {
    const rn_node *node = rn_port_of(value)->node;
    if (is_outside(&a->pruning, loop, value) || rn_facts_of(&a->pruning, value)->value)
        return RN_OK;
    for (rn_input_cursor in = rn_node_inputs(node); rn_input_next(&in);)
        RN_TRY(assemble_invariant(a, loop, &in.port->value));
    return rn_assemble_computed(a, node);
}

/* ---- Hoisting ---- */

static bool is_input_product(const rn_pruning *pruning, const rn_node *loop, const rn_node *node,
                             row *out) {
    enum { ROW, WEIGHTS, TRANSPOSE_A };
    const rn_call *call = &node->call;
    if (call->op != &rn_op_matmul || !rn_node_needed_for(pruning, node) ||
        rn_facts_of(pruning, &node->results->value)->is_overridden ||
        !is_literal(call, TRANSPOSE_A, 0) || call->args[TRANSPOSE_A + 1].tensor_count ||
        rn_call_tensor(call, WEIGHTS)->shape.rank != 2 ||
        !find_row(pruning, rn_call_tensor(call, ROW), out))
        return false;
    return rn_is_counter(pruning, out->index) &&
           rn_source_of(pruning, out->index)->node->region == node->region &&
           is_invariant(pruning, loop, out->whole, MAX_DEPTH) &&
           is_invariant(pruning, loop, rn_call_tensor(call, WEIGHTS), MAX_DEPTH) &&
           spans_rows(pruning, loop->regions[RN_TEST].results.items[0],
                      out->whole->shape.dims[out->axis], MAX_DEPTH);
}

/* The product's only reader, if that adds a loop-invariant vector; otherwise NULL. */
static const rn_node *find_bias(const rn_pruning *pruning, const rn_node *loop,
                                const rn_node *product) {
    const rn_node *reader = rn_facts_of(pruning, &product->results->value)->only_reader;
    if (!reader || reader->region != product->region ||
        (reader->call.op != &rn_op_add && reader->call.op != &rn_op_bias_add))
        return NULL;
    const rn_value *bias = rn_call_tensor(&reader->call, 1);
    return bias->shape.rank == 1 && is_invariant(pruning, loop, bias, MAX_DEPTH) ? reader : NULL;
}

/* The product of a long sequence can be a thousand times its input. Past this size the loop would
 * need memory that it otherwise does not, and the rows would leave the caches before they are read.
 */
enum { MAX_HOISTED_BYTES = 64 << 20 };

static rn_status infer_hoisted(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, 0);
    if (rn_shape_bytes(call->dtype, out) > MAX_HOISTED_BYTES)
        out->dims[out->rank - 1] = 0;
    return RN_OK;
}

static rn_status infer_row(const rn_call *call, rn_shape *out) {
    *out = *rn_call_shape(call, 1);
    return RN_OK;
}

static void lower_row(rn_builder *b, const rn_call *call, const rn_type *types,
                      const rn_value **out) {
    bool was_hoisted = rn_shape_count(rn_call_shape(call, 0)) > 0;
    *out = rn_alias(b, rn_call_tensor(call, was_hoisted ? 0 : 1), &types->shape);
}

/* The first gives the products of all the steps, or empty rows if those are too large. The second
 * gives such a row unless it is empty, and otherwise what the step has computed itself. */
static const rn_op_def hoisted_op = {.name = "hoisted",
                                     .params = RN_PARAMS(RN_ANY_TENSOR("products")),
                                     .flags = RN_INTERNAL_OP,
                                     .infer = infer_hoisted,
                                     .lower = rn_lower_alias};
static const rn_op_def row_op = {.name = "hoisted_row",
                                 .params = RN_PARAMS(RN_ANY_TENSOR("row"), RN_ANY_TENSOR("own")),
                                 .flags = RN_INTERNAL_OP,
                                 .infer = infer_row,
                                 .lower = lower_row};

/* A report lists the node where it is hoisted to, and its other ops only if they do any work. */
static void unlist_ops(rn_program *program, size_t first) {
    for (size_t i = first; i < program->ops.count; i++)
        program->ops.items[i].is_unlisted = true;
}

/* Gives the body a node that reads the row of the hoisted result, for after `last`. */
static rn_status plan_row(rn_assembly *a, const rn_node *last, const row *read) {
    rn_arena *arena = &a->program->arena;
    rn_port_facts *facts = rn_facts_of(&a->pruning, &last->results->value);
    RN_TRY(rn_assemble_extra_op(a, last, &hoisted_op, (int[]){facts->value - 1}));
    unlist_ops(a->program, a->program->ops.count - 1);
    const rn_value *const operands[] = {&last->results->value, read->index};
    const rn_value **kept = rn_arena_copy(arena, operands, 2, sizeof(rn_value *));
    rn_arg *args = RN_NEW(arena, rn_arg, rn_op_param_count(&rn_op_gather));
    rn_node *reader = rn_arena_copy(arena, last, 1, sizeof *last);
    if (!kept || !args || !reader)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < 2; i++)
        args[i] = (rn_arg){.given = true, .tensor_count = 1, .tensors = &kept[i]};
    args[RN_GATHER_AXIS] = (rn_arg){.given = true, .integer = read->axis};
    args[RN_GATHER_NEGATIVE_INDICES] = (rn_arg){.given = true, .integer = true};
    reader->call.op = &rn_op_gather;
    reader->call.args = args;
    facts->row_reader = reader;
    facts->hoisted = facts->value;
    return RN_OK;
}

rn_status rn_assemble_hoisted_row(rn_assembly *a, const rn_node *node) {
    rn_port_facts *facts = rn_facts_of(&a->pruning, &node->results->value);
    size_t first = a->program->ops.count;
    RN_TRY(rn_assemble_computed(a, node));
    if (facts->row_reader) {
        int own = facts->value - 1;
        facts->value = facts->hoisted;
        RN_TRY(rn_assemble_dynamic_slice(a, facts->row_reader));
        RN_TRY(rn_assemble_extra_op(a, node, &row_op, (int[]){facts->value - 1, own}));
    }
    unlist_ops(a->program, first);
    return RN_OK;
}

static rn_status hoist(rn_assembly *a, const rn_node *loop, const rn_node *node) {
    RN_TRY(assemble_invariant(a, loop, rn_call_tensor(&node->call, 1)));
    RN_TRY(rn_assemble_computed(a, node));
    rn_port_facts *facts = rn_facts_of(&a->pruning, &node->results->value);
    facts->hoisted = facts->value;
    return RN_OK;
}

rn_status rn_hoist_input_products(rn_assembly *a, const rn_node *loop) {
    for (const rn_node *node = loop->regions[RN_BODY].first; node; node = node->next) {
        row read;
        if (!is_input_product(&a->pruning, loop, node, &read))
            continue;
        RN_TRY(assemble_invariant(a, loop, read.whole));
        rn_assemble_alias(a, rn_call_tensor(&node->call, 0), read.whole);
        RN_TRY(hoist(a, loop, node));
        const rn_node *bias = find_bias(&a->pruning, loop, node);
        if (bias)
            RN_TRY(hoist(a, loop, bias));
        RN_TRY(plan_row(a, bias ? bias : node, &read));
    }
    return RN_OK;
}
