/* Cutting a program again, so that little of it is compiled when only some of its shapes change.
 *
 * A decoder that is fed its cache gets a new shape with every token, but only its attention sees
 * that. So the ops that vary go into segments of their own, and the steady ones keep their plans:
 *
 *     segment   0           1           2                    3           4
 *               q, k, v     attention   the rest, q, k, v    attention   the rest
 *
 * Segments 1 and 3 are twins: the same ops on other slots, so that one compilation serves both. Any
 * cut is correct, so a wrong guess at what varies costs only time. */
#include <limits.h>
#include <string.h>

#include "runtime/program/program.h"

enum { MAX_COMPARED_CONSTANT = 256 }; /* in bytes; a larger one equals only itself */

static int producer_of(const rn_program *program, const rn_program_op *op, int input) {
    return program->values.items[op->inputs[input]].op;
}

/* Ranks must meet at their all-reduces in one order, whatever shapes each has seen. */
bool rn_program_can_be_recut(const rn_program *program) {
    bool can = !program->has_actions && !program->uses_variables;
    for (size_t i = 0; can && i < program->ops.count; i++) {
        const rn_node *node = program->ops.items[i].node;
        can = !rn_node_is_random(node) && node->call.op != &rn_op_all_reduce;
    }
    return can;
}

/* ---- Steady segments are even, and varying ones odd ---- */

/* A static value that follows from a changing shape changes too, and so may any other value that
 * decides a shape. */
static bool varies(const rn_program *program, int index, const bool *earlier) {
    const rn_program_op *op = &program->ops.items[index];
    bool found = program->changed_ops[index];
    for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);) {
        int input = producer_of(program, op, in.index);
        found |=
            program->ops.items[input].is_static ? earlier[input] : rn_param_needs_data(in.param);
    }
    return found;
}

static bool is_misplaced(const rn_program_op *op, bool is_varying) {
    return !op->is_static && !rn_op_is_source(op) && op->segment % 2 != is_varying;
}

static void run_early(rn_program *program, bool *varying) {
    for (int i = 0; i < (int)program->ops.count; i++) {
        rn_program_op *op = &program->ops.items[i];
        varying[i] = varies(program, i, varying);
        for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);) {
            const rn_program_op *input = &program->ops.items[producer_of(program, op, in.index)];
            op->segment = RN_MAX(op->segment, input->segment + rn_must_have_run(input, in.param));
        }
        op->segment += is_misplaced(op, varying[i]);
        program->segment_count = RN_MAX(program->segment_count, op->segment + 1);
    }
}

/* What each layer derives from the feeds, such as its mask, then lies with that layer. */
static void run_late(rn_program *program, const bool *varying, int *latest) {
    for (size_t i = 0; i < program->ops.count; i++)
        latest[i] = INT_MAX;
    for (size_t i = program->ops.count; i-- > 0;) {
        rn_program_op *op = &program->ops.items[i];
        if (latest[i] != INT_MAX && !rn_op_is_source(op))
            op->segment = latest[i];
        op->segment -= is_misplaced(op, varying[i]);
        for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);) {
            int input = producer_of(program, op, in.index);
            int before = op->segment - rn_must_have_run(&program->ops.items[input], in.param);
            latest[input] = RN_MIN(latest[input], before);
        }
    }
}

rn_status rn_program_separate(rn_program *program) {
    bool *varying = RN_NEW(&program->arena, bool, program->ops.count);
    int *latest = RN_NEW(&program->arena, int, program->ops.count);
    if (!varying || !latest)
        return RN_OUT_OF_MEMORY;
    run_early(program, varying);
    run_late(program, varying, latest);
    return RN_OK;
}

/* ---- Twins, by value numbering ---- */

static void add_text(rn_fingerprint *id, const char *text) {
    rn_fingerprint_add(id, text ? text : "", text ? strlen(text) + 1 : 0);
}

static void add_constant(rn_fingerprint *id, const rn_node *node) {
    const rn_value *value = &node->results->value;
    uint64_t bytes = rn_shape_bytes(value->dtype, &value->shape);
    if (bytes > MAX_COMPARED_CONSTANT) {
        rn_fingerprint_add_int(id, (int64_t)node->id);
        return;
    }
    rn_fingerprint_add_int(id, value->dtype);
    rn_fingerprint_add(id, value->shape.dims, (size_t)value->shape.rank * sizeof(int64_t));
    rn_fingerprint_add(id, value->data, (size_t)bytes);
}

static void add_call(rn_fingerprint *id, const rn_call *call) {
    const int64_t facts[] = {(int64_t)(uintptr_t)call->op, call->dtype, call->result_count};
    rn_fingerprint_add(id, facts, sizeof facts);
    for (int i = 0; call->op->params[i].name; i++) {
        const rn_arg *arg = &call->args[i];
        const int64_t fields[] = {arg->given, arg->is_list, arg->tensor_count};
        rn_fingerprint_add(id, fields, sizeof fields);
        if (arg->tensor_count)
            continue;
        rn_fingerprint_add_int(id, arg->integer);
        rn_fingerprint_add(id, &arg->real, sizeof arg->real);
        add_text(id, arg->string);
        if (arg->ints)
            rn_fingerprint_add(id, arg->ints, (size_t)arg->count * sizeof *arg->ints);
    }
}

/* Numbers the segment's values in `ids`, and gives a hash of how its outputs follow from its
 * inputs. `op_ids` gets the first result's number for each of its ops. */
static rn_fingerprint number_segment(const rn_program *program, const rn_segment *segment,
                                     rn_fingerprint *ids, rn_fingerprint *op_ids) {
    rn_fingerprint whole = {0};
    for (size_t i = 0; i < segment->inputs.count; i++) {
        const rn_segment_value *input = &segment->inputs.items[i];
        const int64_t facts[] = {program->values.items[input->value].port->value.dtype,
                                 input->needs_data};
        rn_fingerprint_add(&whole, facts, sizeof facts);
        ids[input->value] = whole;
    }
    for (size_t i = 0; i < segment->ops.count; i++) {
        const rn_program_op *op = &program->ops.items[segment->ops.items[i]];
        if (rn_op_is_source(op))
            continue;
        rn_fingerprint id = {op->node->kind, (uint64_t)(op->colocated + 1)};
        add_text(&id, op->node->request->text);
        if (op->node->kind == RN_NODE_CONSTANT)
            add_constant(&id, op->node);
        else
            add_call(&id, &op->node->call);
        for (rn_input_cursor in = rn_op_inputs(op); rn_input_next(&in);)
            rn_fingerprint_add(&id, &ids[op->inputs[in.index]], sizeof id);
        op_ids[i] = id;
        for (int j = 0; j < op->node->result_count; j++) {
            rn_fingerprint_add_int(&id, j);
            ids[op->first_result + j] = id;
        }
    }
    for (size_t i = 0; i < segment->outputs.count; i++) {
        const rn_segment_value *output = &segment->outputs.items[i];
        rn_fingerprint_add(&whole, &ids[output->value], sizeof whole);
        rn_fingerprint_add_int(&whole, program->slots.items[output->slot].role);
    }
    return whole;
}

typedef struct numbered_segment {
    rn_fingerprint id, *op_ids;
} numbered_segment;

typedef struct twin_search {
    rn_arena arena;
    rn_map segments, nodes; /* by their numbers; the nodes are one segment's */
} twin_search;

static rn_status match_nodes(rn_program *program, twin_search *search, rn_segment *segment,
                             const numbered_segment *own, const numbered_segment *original) {
    size_t count = segment->original->ops.count;
    segment->counterparts = RN_NEW(&program->arena, const rn_node *, count);
    if (!segment->counterparts)
        return RN_OUT_OF_MEMORY;
    for (size_t i = segment->ops.count; i-- > 0;)
        RN_TRY(rn_map_put(&search->nodes, &own->op_ids[i], sizeof own->id,
                          (void *)program->ops.items[segment->ops.items[i]].node));
    for (size_t i = 0; i < count; i++)
        segment->counterparts[i] = rn_map_get(&search->nodes, &original->op_ids[i], sizeof own->id);
    rn_map_release(&search->nodes);
    return RN_OK;
}

static rn_status find_twins(rn_program *program, twin_search *search) {
    rn_fingerprint *ids = RN_NEW(&search->arena, rn_fingerprint, program->values.count);
    numbered_segment *all = RN_NEW(&search->arena, numbered_segment, program->segment_count);
    if (!ids || !all)
        return RN_OUT_OF_MEMORY;
    for (int i = 1; i < program->segment_count; i += 2) {
        rn_segment *segment = &program->segments[i];
        all[i].op_ids = RN_NEW(&search->arena, rn_fingerprint, segment->ops.count);
        if (!all[i].op_ids)
            return RN_OUT_OF_MEMORY;
        all[i].id = number_segment(program, segment, ids, all[i].op_ids);
        const numbered_segment *first = rn_map_get(&search->segments, &all[i].id, sizeof *ids);
        if (!first) {
            RN_TRY(rn_map_put(&search->segments, &all[i].id, sizeof *ids, &all[i]));
            continue;
        }
        segment->original = &program->segments[first - all];
        RN_TRY(match_nodes(program, search, segment, &all[i], first));
    }
    return RN_OK;
}

rn_status rn_program_find_twins(rn_program *program) {
    twin_search search = {0};
    rn_status status = find_twins(program, &search);
    rn_map_release(&search.segments);
    rn_map_release(&search.nodes);
    rn_arena_release(&search.arena);
    return status;
}
